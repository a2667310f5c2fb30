package dryrun

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/channels/all"
	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/contact/importer"
	"github.com/tidings/tidings/internal/message"
)

// loadExample returns a simulator for a catalog in docs/examples, starting at noon.
func loadExample(t *testing.T, name string) *Simulator {
	text, err := os.ReadFile("../../docs/examples/" + name)
	if err != nil {
		t.Fatal(err)
	}
	f, err := file.ParseForTest(name, text, lookupNothing)
	if err != nil {
		t.Fatal(err)
	}
	exampleEnv := snapshot.Env{Types: all.Types(all.Env{}), PublicURL: "https://tidings.example"}
	objects, err := f.ValidateObjects(&exampleEnv)
	if err != nil {
		t.Fatal(err)
	}
	snap, err := snapshot.New(exampleEnv).With(1, objects, nil)
	if err != nil {
		t.Fatal(err)
	}
	return NewSimulator(snap, noon)
}

func TestShopExampleReachesImportedMerchants(t *testing.T) {
	data, err := os.ReadFile("../../docs/examples/merchants.csv")
	if err != nil {
		t.Fatal(err)
	}
	rows, err := importer.Parse(data, "")
	if err != nil {
		t.Fatal(err)
	}
	s := loadExample(t, "shop.yaml")
	s.Contacts = contact.NewMemory()
	for row := range rows {
		if row.Err != nil {
			t.Fatalf("line %d: %v", row.Line, row.Err)
		}
		s.Contacts[row.Contact.Name] = row.Contact
	}
	titlesByAddress := map[string]string{}
	for _, record := range s.Post(message.Event{Source: "shop", Payload: []byte(`{"event":"maintenance.planned","data":{}}`)}) {
		titlesByAddress[record.To] = record.Content.Title
	}
	assertEqual(t, titlesByAddress, map[string]string{
		"hangzhou@example.com": "维护通知", "munich@example.com": "Geplante Wartung", "seattle@example.com": "Planned maintenance",
	})
}

func TestShopExampleLimitsEventBurst(t *testing.T) {
	s, statuses, mails := loadExample(t, "shop.yaml"), map[message.Status]int{}, map[string]int{}
	s.Contacts = contact.NewMemory()
	for i := range 100 {
		name := fmt.Sprintf("merchant-%d", i)
		s.Contacts[name] = &contact.Contact{Name: name, Addresses: map[contact.AddressKind]string{contact.Email: fmt.Sprintf("m%d@example.com", i)}}
	}
	for i := range 10_000 {
		body := fmt.Sprintf(`{"event":"stock.low","data":{"merchant":%d,"sku":"s%d","stock":1}}`, i%100, i/100%20)
		for _, record := range s.Post(message.Event{Source: "shop", Payload: []byte(body)}) {
			if statuses[record.Status]++; record.Status == message.Success {
				assertEqual(t, record.To, fmt.Sprintf("m%d@example.com", i%100))
				mails[record.To]++
			}
		}
	}
	// Each merchant is notified of 10 of their 20 products.
	assertEqual(t, len(mails), 100)
	assertEqual(t, statuses, map[message.Status]int{message.Success: 100 * 10, message.Duplicate: 100 * 10 * 4, message.Capped: 100 * 10 * 5})
}

func TestSREExampleSchedulesWarningsDuringQuietHours(t *testing.T) {
	s := loadExample(t, "sre.yaml")
	alert := func(status, severity, name string) []string {
		body := fmt.Sprintf(`{"alerts":[{"status":%q,"fingerprint":%[3]q,"labels":{"severity":%[2]q,"alertname":%[3]q,"instance":"db"}}]}`, status, severity, name)
		records := s.Post(message.Event{Source: "alertmanager", Payload: []byte(body)})
		return summarize(slices.DeleteFunc(records, func(record message.LogRecord) bool { return record.Status == message.Filtered }))
	}
	s.Advance(10 * time.Hour) // to 23:00 in Berlin
	for _, name := range []string{"Disk", "Lag", "Swap"} {
		assertEqual(t, alert("firing", "warning", name), []string{"pending [firing] " + name + " on db"})
	}
	assertEqual(t, alert("firing", "critical", "Down"), []string{"success [firing] Down on db"})
	assertEqual(t, summarize(s.Advance(time.Hour)), nil)
	assertEqual(t, alert("resolved", "warning", "Lag"), []string{"ignored [firing] Lag on db"})
	assertEqual(t, summarize(s.Advance(8*time.Hour-1)), nil)
	assertEqual(t, summarize(s.Advance(1)), []string{
		"success **2 to look at**\n\n- Disk on db\n- Swap on db", "merged [firing] Disk on db", "merged [firing] Swap on db",
	})
}
