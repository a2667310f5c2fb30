package dryrun

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
)

// recipientCatalog lacks rules and tests. It ends in the list of contacts, so a test can add more. Tests start at 12:00 UTC.
const recipientCatalog = `
sources: [{name: s}]
templates:
  - {name: t, content: "Hi {{.Contact.display_name}} at {{datetime .Time}}", locales: {de: {content: "Hallo {{.Contact.display_name}} um {{datetime .Time}}"}}}
  - {name: both, content: "{{.Recipient.name}} about {{.Contact.name}}"}
  - {name: field, content: "{{.Contact}}"}
  - {name: summary, content: "{{.Count}} for {{.Contact.name}} at {{datetime .Time}}"}
channels:
  - {name: mail, type: email, config: {host: smtp.example.com, from: a@example.com, to: ops@example.com}}
  - {name: support, type: email, config: {host: smtp.example.com, from: a@example.com, to: '"Doe, Jo" <jo@example.com>, b@example.com'}}
  - {name: sms, type: twilio, config: {account_sid: AC00000000000000000000000000000000, auth_token: token, from: "+15550000000"}}
  - {name: chat, type: dingtalk, timezone: Asia/Tokyo, config: {webhook_url: "https://example.com/robot/send?access_token=x"}}
schedules:
  - {name: db, timezone: UTC, rotations: [{contacts: [anna, wei], start: "2026-01-05 00:00", shift: 1d}]}
contacts:
  - {name: anna, display_name: Anna, addresses: {email: anna@example.com, phone: "+4915100000042"}, timezone: Europe/Berlin, locale: de, tags: [staff], attributes: {tier: gold}}
  - {name: wei, display_name: Wei, addresses: {email: wei@example.com, phone: "+8613800000000", dingtalk: wei01}, timezone: Asia/Shanghai, tags: [staff]}
  - {name: jo, display_name: Jo, addresses: {email: anna@example.com}, tags: [staff]}
`

// runRecipientSteps runs one test of a rule, which is given as the fields that follow its source and event.
func runRecipientSteps(t *testing.T, moreContacts, rule string, steps ...string) {
	t.Helper()
	document := recipientCatalog + moreContacts + `rules: [{name: r, source_name: s, event: "*", ` + rule + "}]\ntests:\n  - steps:\n"
	for _, step := range steps {
		if strings.Contains(step, "body:") {
			step = "source: s, " + step
		}
		document += "      - {" + step + "}\n"
	}
	results, err := runFile(t, document)
	if err != nil {
		t.Fatal(err)
	}
	if failure := results[0].Failure; failure != nil {
		t.Errorf("step %d: %s; got %.2000s", failure.Step, failure.Problem, fmt.Sprintf("%+v", failure.Got))
	}
}

func TestRuleContactIsDefaultRecipient(t *testing.T) {
	runRecipientSteps(t, "", `contact: "{{.who}}", template_name: t, channels: [mail, sms]`,
		`body: {who: anna}, expect: {to: [anna@example.com, "+4915100000042"], contains: [Hallo Anna, "13:00"]}`,
		`body: {who: wei, Contact: {display_name: Mallory}}, expect: {contains: Hi Wei at 2026-01-05 20:00, not_contains: Mallory}`,
		`body: {who: jo}, expect: {status: filtered, channels: sms, reason: 'contact "jo" has no phone address'}`,
		`body: {who: nobody}, expect: {status: failed, count: 2, reason: 'unknown contact "nobody"'}`,
		`body: {}, expect: {status: filtered, count: 2, reason: rendered empty}`,
	)
}

func TestGroupChatGetsEventOfUnknownContactInItsOwnZone(t *testing.T) {
	runRecipientSteps(t, "", `contact: "{{.who}}", template_name: t, channels: [chat]`,
		`body: {who: anna}, expect: {to: [], contains: Hi Anna at 2026-01-05 21:00}`,
		`body: {who: x, Contact: {display_name: Mallory}}, expect: {not_contains: Mallory, reason: 'unknown contact "x"'}`,
	)
}

func TestEventFieldNamedContactIsReadWithoutRuleContact(t *testing.T) {
	runRecipientSteps(t, "", `template_name: field, channels: [mail], conditions: [{field: Contact, op: eq, value: Sam}]`,
		`body: {Contact: Sam}, expect: {to: ops@example.com, contains: Sam}`)
}

func TestConditionsReadContactAmongManyRules(t *testing.T) {
	rule := `contact: "{{.who}}", template_name: t, channels: [mail], conditions: [{field: Contact.attributes.tier, op: eq, value: gold}]`
	steps := []string{
		`body: {who: anna}, expect: {count: 1}`,
		`body: {who: wei, Contact: {attributes: {tier: gold}}, Contact.attributes.tier: gold}, expect: {status: filtered}`,
	}
	runRecipientSteps(t, "", rule, append(steps, `body: {who: x}, expect: {status: filtered, reason: 'unknown contact "x"'}`)...)
	for i := range 12 { // so many rules are found through the index
		rule += fmt.Sprintf(`}, {name: r%d, source_name: s, event: "*", template_name: t, channels: [mail], conditions: [{field: n, op: eq, value: %[1]d}]`, i)
	}
	runRecipientSteps(t, "", rule, steps...)
}

func TestDailyCapFollowsContactZone(t *testing.T) {
	runRecipientSteps(t, "", `contact: "{{.who}}", template_name: t, channels: [mail],
    caps: [{key: "{{.Contact.name}}", limit: '{{if eq .Contact.attributes.tier "gold"}}2{{else}}1{{end}}', per: day}]`,
		`body: {who: anna}, repeat: 3, expect: {count: 2}`,
		`body: {who: wei}, repeat: 3, expect: {count: 1}`,
		`after: 4h, body: {who: wei}, expect: {count: 1}`, // midnight in Shanghai
		`body: {who: anna}, expect: {status: capped}`,
	)
}

func TestEventDataCannotAddContacts(t *testing.T) {
	runRecipientSteps(t, "", `template_name: t, channels: [{name: mail, to: "contact:{{.who}}, {{.cc}}, {{raw .bcc}}"}]`,
		`body: {who: wei, cc: wei@example.com}, expect: {count: 1, contains: Hi Wei}`,
		`body: {who: "wei, contact:anna"}, expect: {status: failed, count: 1, reason: unknown contact}`,
		`body: {cc: "contact:anna", bcc: "tag:staff"}, expect: {to: ["contact:anna", "tag:staff"]}`,
		`body: {cc: '"Doe, Jo" <jo@example.com>'}, expect: {count: 1, to: '"Doe, Jo" <jo@example.com>'}`,
	)
}

func TestDefaultRecipientMayHaveQuotedName(t *testing.T) {
	runRecipientSteps(t, "", `template_name: t, channels: [support]`, `body: {}, expect: {count: 2, to: ['"Doe, Jo" <jo@example.com>', b@example.com]}`)
}

func TestTagsAndSchedulesReachEachContactOnce(t *testing.T) {
	runRecipientSteps(t, "", `template_name: t, channels: [{name: mail, to: "tag:staff, contact:wei, schedule:db"}]`,
		`body: {}, expect: {count: 3, contains: [Hallo Anna, Hi Wei, Hi Jo]}`)
	runRecipientSteps(t, "", `template_name: t, channels: [{name: chat, to: "tag:staff"}]`,
		`body: {}, expect: {count: 1, to: ["+4915100000042", wei01], reason: 'not mentioned: contact "jo"'}`)
	runRecipientSteps(t, "", `contact: jo, template_name: both, channels: [{name: sms, to: "schedule:{{.team}}"}]`,
		`body: {team: db}, expect: {to: "+4915100000042", contains: anna about jo}`,
		`after: 1d, body: {team: db}, expect: {to: "+8613800000000"}`,
		`body: {team: web}, expect: {status: failed, reason: 'schedule "web" does not exist'}`,
	)
}

func TestBroadcastReachesEachMemberOnce(t *testing.T) {
	var contacts strings.Builder
	for i := range 900 {
		fmt.Fprintf(&contacts, "  - {name: c%d, addresses: {email: c%[1]d@example.com}, tags: [%s]}\n", i, []string{"a", "b", "a, b"}[i%3])
	}
	runRecipientSteps(t, contacts.String(), `template_name: t, channels: [{name: mail, to: "tag:a, tag:b, contact:c1, contact:wei"}], dedupe: {key: all, window: 1h}`,
		`body: {}, expect: {count: 901}`,
		`body: {}, expect: {status: duplicate}`,
	)
}

func TestQuietHoursOfOneChannelFollowRecipientZone(t *testing.T) {
	runRecipientSteps(t, "", `template_name: t, channels: [{name: mail, to: "tag:staff"}, {name: sms, to: "tag:staff", quiet_hours: {from: "19:00", to: "08:00"}}]`,
		`body: {}, expect: {status: pending, count: 1, to: "+8613800000000", reason: "2026-01-06T08:00:00+08:00"}`,
		`after: 719m, expect: {count: 0}`,
		`after: 1m, expect: {to: "+8613800000000"}`,
	)
	runRecipientSteps(t, "", `template_name: t, channels: [chat], quiet_hours: {from: "19:00", to: "08:00", timezone: "{{.zone}}"}`,
		`body: {zone: Europe/Berlin}, expect: {channels: chat}`,
		`body: {}, expect: {status: pending, reason: "08:00:00+09:00"}`,
		`body: {zone: Mars}, expect: {status: pending, reason: quiet_hours.timezone ignored}`,
	)
}

func TestRecoveryIsWithheldOnlyFromRecipientsInQuietHours(t *testing.T) {
	runRecipientSteps(t, "", `template_name: t, channels: [{name: sms, to: "contact:anna, contact:wei"}], quiet_hours: {from: "19:00", to: "08:00"},
    dedupe: {key: db, window: 1d}, bypass: [{field: status, op: eq, value: resolved}]`,
		`body: {status: firing}, expect: {to: "+4915100000042"}`,
		`after: 5m, body: {status: resolved}, expect: {to: "+4915100000042"}`,
		`after: 1d, expect: {count: 0}`,
	)
}

func TestDelayIsCancelledDuringRecipientQuietHours(t *testing.T) {
	runRecipientSteps(t, "", `contact: wei, template_name: t, channels: [{name: sms, quiet_hours: {from: "19:00", to: "08:00"}}],
    delay: {key: "{{.Contact.name}}", duration: 1h, cancel_events: [paid]}`,
		`event: due, body: {}, expect: {status: pending, reason: quiet hours}`,
		`after: 3h, event: paid, body: {}, expect: {status: ignored}`,
		`after: 1d, expect: {count: 0}`,
	)
}

func TestDigestStaysPerContact(t *testing.T) {
	runRecipientSteps(t, "", `contact: "{{.who}}", template_name: t, channels: [mail], digest: {window: 10m, template_name: summary}`,
		`body: {who: anna}, repeat: 2`,
		`body: {who: jo}, repeat: 3`, // at the same address
		`after: 10m, expect: {count: 2, contains: [2 for anna, "13:10", 3 for jo at 2026-01-05 12:10]}`,
	)
}

func TestPreviewRendersForContact(t *testing.T) {
	f, err := file.Parse("f.yaml", []byte(recipientCatalog+`rules: [{source_name: s, event: "*", contact: "{{.who}}", template_name: t, channels: [mail]}]`), lookupNothing)
	if err != nil {
		t.Fatal(err)
	}
	testEnv := env
	objects, err := f.ValidateObjects(&testEnv)
	if err != nil {
		t.Fatal(err)
	}
	snap, err := snapshot.New(testEnv).With(1, objects, nil)
	if err != nil {
		t.Fatal(err)
	}
	request := api.PreviewRequest{SourceName: "s", Body: `{"who":"wei"}`}
	preview, err := Preview(t.Context(), snap, newOverlayStore(nil), contact.NewMemory(f.Contacts...), nil, request, nil, noon)
	if err != nil {
		t.Fatal(err)
	}
	got := preview.Events[0].Rules[0].Messages[0]
	if got.Contact != "wei" || got.To != "wei@example.com" || !strings.HasPrefix(got.Content, "Hi Wei") || len(got.Missing) > 0 {
		t.Errorf("got %+v, expected a complete message to wei", got)
	}
}
