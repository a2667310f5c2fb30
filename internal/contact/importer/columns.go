package importer

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

const nameColumn = "name"

// column is the contact field that a CSV column holds. It is zero for a column without a title.
type column struct {
	field string
	key   string // of addresses or attributes
}

var (
	scalarFields = []string{nameColumn, "display_name", "timezone", "locale", "tags", "team"}
	// titleSeparators makes "Display Name" equal to display_name, and "E-Mail" to email.
	titleSeparators = strings.NewReplacer(" ", "", "\u00a0", "", "-", "", "_", "")
)

func normalizeTitle(title string) string {
	return strings.ToLower(titleSeparators.Replace(trimCell(title)))
}

func describeColumns() string {
	return fmt.Sprintf("the columns are %v, the addresses %v, and attributes.KEY", scalarFields, contact.AddressKinds)
}

// parseColumns rejects an unknown title, because ignoring a misspelled one would import contacts without their addresses.
func parseColumns(titles []string) ([]column, error) {
	columns := make([]column, len(titles))
	for i, title := range titles {
		if isBlank(titles[i:]) {
			return columns[:i], nil
		}
		if title = trimCell(title); title == "" {
			continue
		}
		parsed, ok := parseColumn(title)
		if !ok {
			return nil, fmt.Errorf("unknown column %.80q: rename or remove it; %s", title, describeColumns())
		}
		if slices.Contains(columns, parsed) {
			return nil, fmt.Errorf("the header has the column %.80q twice", title)
		}
		columns[i] = parsed
	}
	return columns, nil
}

func parseColumn(title string) (column, bool) {
	if prefix, key, _ := strings.Cut(title, "."); normalizeTitle(prefix) == "attributes" {
		if prefix != "attributes" && (key == strings.ToUpper(key) || key[1:] == strings.ToLower(key[1:])) {
			key = strings.ToLower(key) // the whole title is capitalized, so the key's case is not its own
		}
		return column{"attributes", key}, key != ""
	}
	title = normalizeTitle(title)
	if kind := strings.TrimPrefix(title, "addresses."); slices.Contains(contact.AddressKinds, contact.AddressKind(kind)) {
		return column{"addresses", kind}, true
	}
	index := slices.IndexFunc(scalarFields, func(field string) bool { return titleSeparators.Replace(field) == title })
	if index < 0 {
		return column{}, false
	}
	return column{field: scalarFields[index]}, true
}

// setCells sets the field of each column, and validates c. An empty cell clears its field.
func setCells(c *contact.Contact, columns []column, cells []string) error {
	attributes := map[string]string{}
	for i, column := range columns {
		switch cell := unwrapTextFormula(trimCell(cells[i])); column.field {
		case nameColumn:
			c.Name = cell
		case "display_name":
			c.DisplayName = cell
		case "timezone":
			c.Timezone = cell
		case "locale":
			c.Locale = cell
		case "team":
			c.Team = cell
		case "tags":
			c.Tags = splitTags(cell)
		case "addresses":
			if c.Addresses == nil {
				c.Addresses = map[contact.AddressKind]string{}
			}
			// In a spreadsheet, an apostrophe marks a number as text.
			c.Addresses[contact.AddressKind(column.key)] = strings.TrimPrefix(cell, "'")
		case "attributes":
			attributes[column.key] = cell
		default:
			if cell != "" {
				return fmt.Errorf("cell %d has a value, but its column has no title", i+1)
			}
		}
	}
	if err := setAttributes(c, attributes); err != nil {
		return fielderror.Wrap("attributes", err)
	}
	return c.Normalize()
}

// unwrapTextFormula reads ="007", with which exports keep a spreadsheet from converting text to a number.
func unwrapTextFormula(cell string) string {
	if text, ok := strings.CutPrefix(cell, `="`); ok && strings.Index(text, `"`) == len(text)-1 {
		return strings.TrimSuffix(text, `"`)
	}
	return cell
}

func splitTags(cell string) (tags []string) {
	for tag := range strings.FieldsFuncSeq(cell, func(r rune) bool { return strings.ContainsRune(",;|\n，；、", r) }) {
		if tag = trimCell(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

// setAttributes stores cells as strings. An attribute whose JSON text equals its cell keeps its type.
func setAttributes(c *contact.Contact, cellsByKey map[string]string) (err error) {
	if len(cellsByKey) == 0 {
		return nil
	}
	attributes := map[string]jsontext.Value{}
	if len(c.Attributes) > 0 {
		if err := json.Unmarshal(c.Attributes, &attributes); err != nil {
			return err
		}
	}
	for key, cell := range cellsByKey {
		if cell == "" {
			delete(attributes, key)
		} else if cell != string(attributes[key]) {
			attributes[key], _ = jsontext.AppendQuote(nil, cell) // the file is valid UTF-8
		}
	}
	c.Attributes, err = json.Marshal(attributes)
	return err
}
