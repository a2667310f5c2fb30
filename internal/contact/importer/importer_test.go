package importer

import (
	"encoding/json/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/tidings/tidings/internal/contact"
)

// parseAll returns the valid contacts of a file as JSON, and the errors of its rows or of the whole file.
func parseAll(data, charset string) (contactsJSON string, err error) {
	rows, err := Parse([]byte(data), charset)
	if err != nil {
		return "", err
	}
	var contacts []*contact.Contact
	var rowErrors Errors
	for row := range rows {
		if row.Err != nil {
			rowErrors.Add(row.Line, row.Err)
		} else {
			contacts = append(contacts, row.Contact)
		}
	}
	if rowErrors.Count > 0 {
		return "", &rowErrors
	}
	encoded, err := json.Marshal(contacts, json.Deterministic(true))
	return string(encoded), err
}

const (
	sampleCSV    = "name,display_name,email,phone,tags,attributes.zip\n007,\"李, 雷\",li@example.com,+8613800000000,a;b c,01067\n"
	sampleNDJSON = `{"name":"007","display_name":"李, 雷","addresses":{"email":"li@example.com","phone":"+8613800000000"},"tags":["a","b c"],"attributes":{"zip":"01067"}}`
)

func TestEveryFormOfAFileGivesTheSameContact(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sampleCSV)
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(sampleCSV)
	for name, file := range map[string]struct{ data, charset string }{
		"plain":           {data: sampleCSV},
		"NDJSON":          {data: "\uFEFF\n" + sampleNDJSON + "\r\n\r\n"},
		"BOM and CRLF":    {data: "\uFEFF" + strings.ReplaceAll(sampleCSV, "\n", "\r\n")},
		"CR":              {data: strings.ReplaceAll(sampleCSV, "\n", "\r")},
		"UTF-16":          {data: utf16},
		"GBK":             {gbk, "gbk"},
		"title and blank": {data: "Merchants,,,,,\n,,,,,\n" + sampleCSV + ",,,,,\n\n"},
		"empty columns":   {data: "," + strings.Replace(sampleCSV, "\n", ",,\n,", 1)},
		"semicolons":      {data: "sep=;\nName;Display Name;E-Mail;Phone;Tags;Attributes.Zip\n007;李, 雷;li@example.com;+86 138-0000-0000;a, b c;01067"},
		"tabs":            {data: "name\tlocale\tdisplay_name\taddresses.email\tphone\ttags\tattributes.zip\n007\t\t李, 雷\tli@example.com\t'+8613800000000\ta|b c\t01067"},
		"text formulas":   {data: strings.NewReplacer("007", `"=""007"""`, "+86", "\u202a+86", "li@", " li@").Replace(sampleCSV)},
	} {
		if actual, err := parseAll(file.data, file.charset); actual != "["+sampleNDJSON+"]" {
			t.Errorf("%s: parsed %s (error %v), expected %s", name, actual, err, sampleNDJSON)
		}
	}
}

func TestInvalidFileNamesTheLineAndField(t *testing.T) {
	for data, expected := range map[string]string{
		"name,phone\nli,1.38E+10":                    `line 2: addresses.phone: "1.38E+10" is a number in scientific notation`,
		"name;discord\nli;1,23457E+17":               `line 2: addresses.discord: "1,23457E+17" is a number in scientific notation`,
		"name\n1.2E+11":                              `line 2: name: "1.2E+11" is a number in scientific notation`,
		"name,phone\nli,13800000000.0":               "line 2: addresses.phone: ",
		"name,phone\nli,+13800000000.0":              "line 2: addresses.phone: ",
		"name,phone\nli,4915100000042":               "line 2: addresses.phone: ",
		"Title\nname,tags\na,\"x\ny\"\n\nb,\n,x":     "line 7: name: is required",
		"name,timezone\nli,CST":                      "line 2: timezone: ",
		"name,email\nli":                             "line 2: the row has 1 cells, but the header has 2",
		"name,tags\nli,a,b":                          "line 2: the row has 3 cells, but the header has 2",
		"name,,tags\nli,a,b":                         "line 2: cell 2 has a value",
		"name\n\"li\nwang":                           "line 2: extraneous or missing",
		"name,tags\na,vip\nb,VIP":                    `line 3: tags: "VIP" is written "vip" on line 2`,
		"name\nli\nli":                               `line 3: name: "li" is also on line 2`,
		"name,emial\nli,li@example.com":              `line 1: unknown column "emial"`,
		"name,email,E-Mail":                          `line 1: the header has the column "E-Mail" twice`,
		"li,li@example.com":                          "line 1: the file has no header row",
		"name\nM\xfcller":                            "line 2: is not valid UTF-8",
		"{\"name\":\"a\"}\n{\"name\":\"b\",\"x\":1}": "line 2: x: unknown field",
		"{\"name\":\"a\"}\n{\"name\":":               "line 2: is not JSON",
		"[{}]":                                       "the file is a JSON array",
		"PK\x03\x04":                                 "the file is a workbook",
		" \n":                                        "the file is empty",
	} {
		if _, err := parseAll(data, ""); err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("%q: the error is %v, expected %s", data, err, expected)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{sampleCSV, sampleNDJSON, "sep=;\r\nName;Locale;Timezone\r\n\"=\"\"1\"\"\";de_AT;Asia/Shanghai", "\xff\xfen\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		rows, err := Parse([]byte(data), "")
		if err != nil {
			return
		}
		previousLine := 0
		for row := range rows {
			if row.Line <= previousLine {
				t.Fatalf("line %d follows line %d", row.Line, previousLine)
			}
			if previousLine = row.Line; row.Err != nil {
				continue
			}
			// Importing the same row again, or the contact's own JSON, changes nothing.
			merged, err := row.MergeWith(row.Contact)
			if err != nil || !merged.Equal(row.Contact) {
				t.Fatalf("merging %+v with its row gives %+v (error %v)", row.Contact, merged, err)
			}
			encoded, _ := json.Marshal(row.Contact, json.Deterministic(true))
			if actual, err := parseAll(string(encoded), ""); actual != "["+string(encoded)+"]" {
				t.Fatalf("%s is read back as %s (error %v)", encoded, actual, err)
			}
		}
	})
}
