package alerts

import (
	"time"

	"github.com/tidwall/gjson"
)

//go:generate go tool msgp -file=change.go -o=change_gen.go -io=false -tests=false -unexported

// changeKind says what a change means to rules. The values are stored.
type changeKind uint8

const (
	kindRewritten changeKind = iota // no event: compaction moved the alert, or its grace period grew
	kindFiring                      // it started, or the rules of its source changed
	kindUpdated                     // its annotations changed
	kindResolved
)

// change is an item of the log: the whole state of one alert. Times are Unix milliseconds.
type change struct {
	Kind        changeKind `msg:"k"`
	SourceID    int64      `msg:"s"`
	Fingerprint uint64     `msg:"f"`
	JSON        string     `msg:"j"` // as it was posted

	StartsAt        int64  `msg:"b"`
	EndsAt          int64  `msg:"e"`
	UpdatedAt       int64  `msg:"u"`
	AnnotationsHash uint64 `msg:"a"`
	RulesHash       uint32 `msg:"r"` // of the rules that have seen the alert
	GraceSeconds    uint32 `msg:"g"`

	// The ID and time of the event are stored, so that the next leader emits the same event again.
	EventID   string `msg:"i,omitempty"`
	EventTime int64  `msg:"t,omitempty"`
}

func (c *change) getKey() key { return key{c.SourceID, c.Fingerprint} }

func (c *change) decodeAlert() *Alert {
	var p parser
	posted, _ := p.parseAlert(gjson.Parse(c.JSON)) // only valid alerts are stored
	return &Alert{
		SourceID: c.SourceID, Fingerprint: c.Fingerprint, Labels: toMap(p.labels), Annotations: toMap(p.annotations), GeneratorURL: posted.generatorURL,
		StartsAt: time.UnixMilli(c.StartsAt).UTC(), EndsAt: time.UnixMilli(c.EndsAt).UTC(), UpdatedAt: time.UnixMilli(c.UpdatedAt).UTC(),
	}
}
