package snapshot

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/expr/condition"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/units"
)

// MaxSlidingLimit is the maximum limit of a sliding-window cap, which stores a timestamp per event in the window.
const MaxSlidingLimit = 10_000

const (
	maxWindow = 366 * units.Day
	maxCaps   = 16
)

// Dedupe is a rule's compiled deduplication settings.
type Dedupe struct {
	Key    *template.Line
	State  *template.Line // may be nil
	Window time.Duration
}

// Cap is one of a rule's compiled caps.
type Cap struct {
	Name string
	// Counter identifies the cap's stored counts. It does not
	// change when the limit changes or the rule's caps are reordered.
	Counter       string
	Key           *template.Line // nil for a single counter across all events
	Limit         int
	LimitTemplate *template.Line // if set, it renders the limit
	Per           time.Duration  // 0 for the calendar day
}

// Digest is a rule's compiled digest.
type Digest struct {
	Key    *template.Line // nil for one digest of all events
	Window time.Duration
}

func (r *Rule) compileControls(env Env, def *catalog.Rule) (err error) {
	if def.Dedupe != nil {
		if r.Dedupe, err = compileDedupe(env, def.Dedupe); err != nil {
			return fielderror.Wrap("dedupe", err)
		}
	}
	if len(def.Caps) > maxCaps {
		return fieldErrorf("caps", "must have at most %d entries", maxCaps)
	}
	for i, entry := range def.Caps {
		compiled, err := compileCap(env, def.ID, entry)
		if err != nil {
			return fielderror.Wrap(elementPath("caps", i), err)
		}
		if compiled.Name != "" && def.Team != "" { // so that no team can exhaust another's limit
			compiled.Counter += "\x00" + def.Team
		}
		r.Caps = append(r.Caps, compiled)
	}
	if def.Delay != nil {
		if r.Delay, err = compileDelay(env, def); err != nil {
			return fielderror.Wrap("delay", err)
		}
	}
	if def.Digest != nil {
		key, err := compileLine("key", def.Digest.Key, env.Zone)
		if err := cmp.Or(err, validateWindow("window", def.Digest.Window.Std())); err != nil {
			return fielderror.Wrap("digest", err)
		}
		r.Digest, r.DigestTemplate = &Digest{Key: key, Window: def.Digest.Window.Std()}, def.Digest.TemplateName
	}
	if def.QuietHours != nil {
		if r.QuietHours, err = compileQuietHours(env, def.QuietHours); err != nil {
			return fielderror.Wrap("quiet_hours", err)
		}
	}
	r.Bypass, err = condition.Compile(def.Bypass, env.Zone)
	return fielderror.Wrap("bypass", err)
}

func validateWindow(field string, window time.Duration) error {
	if window <= 0 || window > maxWindow {
		return fieldErrorf(field, "must be a duration such as 30m, above zero and at most %s", units.Duration(maxWindow))
	}
	return nil
}

func compileDedupe(env Env, def *catalog.Dedupe) (*Dedupe, error) {
	if strings.TrimSpace(def.Key) == "" {
		return nil, fielderror.Wrap("key", errRequired)
	}
	key, keyErr := compileLine("key", def.Key, env.Zone)
	state, stateErr := compileLine("state", def.State, env.Zone)
	return &Dedupe{Key: key, State: state, Window: def.Window.Std()},
		cmp.Or(keyErr, stateErr, validateWindow("window", def.Window.Std()))
}

func compileCap(env Env, ruleID int64, def catalog.Cap) (c Cap, err error) {
	c.Name = def.Name
	if c.Key, err = compileLine("key", def.Key, env.Zone); err != nil {
		return c, err
	}
	if !strings.EqualFold(strings.TrimSpace(def.Per), "day") {
		if c.Per, err = units.ParseDuration(def.Per); err != nil {
			return c, fieldErrorf("per", `must be "day" or a duration such as 1h, not %q`, def.Per)
		}
		if err := validateWindow("per", c.Per); err != nil {
			return c, err
		}
	}
	if c.Counter = fmt.Sprintf("rule %d %d %s", ruleID, c.Per, def.Key); c.Name != "" {
		c.Counter = fmt.Sprintf("shared %d %s", c.Per, c.Name)
	}

	limit := strings.TrimSpace(string(def.Limit))
	if strings.Contains(limit, "{{") {
		c.LimitTemplate, err = compileLine("limit", limit, env.Zone)
		return c, err
	}
	if c.Limit, err = strconv.Atoi(limit); err != nil || c.Limit < 0 {
		return c, fieldErrorf("limit", "must be a whole number or a template that gives one, not %q", limit)
	}
	if c.Per > 0 && c.Limit > MaxSlidingLimit {
		return c, fieldErrorf("limit", `must be at most %d unless "per" is "day"`, MaxSlidingLimit)
	}
	return c, nil
}
