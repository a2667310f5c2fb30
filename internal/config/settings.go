package config

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidings/tidings/internal/platform/units"
)

// A setter parses the text of a setting into its field.
// Its error never quotes the text, which may be a misplaced secret.
type setter func(text string) error

// listTerminators has the list-valued settings. The setter receives each item of a YAML list followed by this text.
var listTerminators = map[string]string{"retry.backoff": ",", "previous_secret_keys": "\n"}

// setPreviousSecretKeys splits at commas unless text has line breaks, so that a key in a YAML list may contain a comma.
func (c *Config) setPreviousSecretKeys(text string) error {
	separator := ','
	if strings.Contains(text, "\n") {
		separator = '\n'
	}
	c.PreviousSecretKeys = strings.FieldsFunc(text, func(r rune) bool { return r == separator })
	return nil
}

// newSetters returns the setter of every key.
func (c *Config) newSetters() map[string]setter {
	return map[string]setter{
		"data_dir":   nonEmptySetter(&c.DataDir),
		"timezone":   c.setZone,
		"secret_key": stringSetter(&c.SecretKey),

		"previous_secret_keys": c.setPreviousSecretKeys,

		"server.host":            nonEmptySetter(&c.Server.Host),
		"server.port":            intSetter(&c.Server.Port, 0, math.MaxUint16),
		"server.public_url":      c.setPublicURL,
		"server.admin_key":       trimmedSetter(&c.Server.AdminKey),
		"server.viewer_key":      trimmedSetter(&c.Server.ViewerKey),
		"server.verdict_timeout": durationSetter(&c.Server.VerdictTimeout, time.Millisecond),
		"server.max_body":        sizeSetter(&c.Server.MaxBody),
		"server.tls_cert":        stringSetter(&c.Server.TLSCert),
		"server.tls_key":         stringSetter(&c.Server.TLSKey),

		"storage.min_free_bytes": c.setMinFreeBytes,

		"nats.url":       trimmedSetter(&c.NATS.URL),
		"nats.host":      nonEmptySetter(&c.NATS.Host),
		"nats.port":      intSetter(&c.NATS.Port, 0, math.MaxUint16),
		"nats.replicas":  intSetter(&c.NATS.Replicas, 1, 5),
		"nats.max_bytes": sizeSetter(&c.NATS.MaxBytes),
		"nats.user":      stringSetter(&c.NATS.User),
		"nats.password":  stringSetter(&c.NATS.Password),
		"nats.token":     stringSetter(&c.NATS.Token),
		"nats.creds":     stringSetter(&c.NATS.Creds),
		"nats.tls_ca":    stringSetter(&c.NATS.TLSCA),
		"nats.tls_cert":  stringSetter(&c.NATS.TLSCert),
		"nats.tls_key":   stringSetter(&c.NATS.TLSKey),

		"database.host":     trimmedSetter(&c.Database.Host),
		"database.port":     intSetter(&c.Database.Port, 1, math.MaxUint16),
		"database.user":     stringSetter(&c.Database.User),
		"database.password": stringSetter(&c.Database.Password),
		"database.database": stringSetter(&c.Database.Database),
		"database.tls":      enumSetter(&c.Database.TLS, "preferred", "required", "verify", "none"),
		"database.tls_ca":   stringSetter(&c.Database.TLSCA),
		"database.tls_cert": stringSetter(&c.Database.TLSCert),
		"database.tls_key":  stringSetter(&c.Database.TLSKey),

		"smtp.host":     trimmedSetter(&c.SMTP.Host),
		"smtp.port":     intSetter(&c.SMTP.Port, 1, math.MaxUint16),
		"smtp.user":     stringSetter(&c.SMTP.User),
		"smtp.password": stringSetter(&c.SMTP.Password),
		"smtp.from":     stringSetter(&c.SMTP.From),
		"smtp.tls":      enumSetter(&c.SMTP.TLS, "starttls", "implicit", "none"),

		"rate_limit.default":    intSetter(&c.RateLimit.Default, 0, math.MaxInt32),
		"retry.backoff":         c.setBackoff,
		"message_log.retention": durationSetter(&c.MessageLog.Retention, 0),
		"message_log.max_bytes": sizeLimitSetter(&c.MessageLog.MaxBytes),
		"audit_log.retention":   durationSetter(&c.AuditLog.Retention, 0),
	}
}

func stringSetter(field *string) setter {
	return func(text string) error {
		*field = text
		return nil
	}
}

// trimmedSetter trims surrounding whitespace, such as the trailing newline of a key read from a file.
func trimmedSetter(field *string) setter {
	return func(text string) error {
		*field = strings.TrimSpace(text)
		return nil
	}
}

func nonEmptySetter(field *string) setter {
	return func(text string) error {
		if *field = strings.TrimSpace(text); *field == "" {
			return errors.New("must not be empty")
		}
		return nil
	}
}

func enumSetter(field *string, options ...string) setter {
	return func(text string) error {
		if *field = strings.ToLower(strings.TrimSpace(text)); !slices.Contains(options, *field) {
			return fmt.Errorf("must be one of %s", strings.Join(options, ", "))
		}
		return nil
	}
}

func intSetter(field *int, minimum, maximum int) setter {
	return func(text string) (err error) {
		if *field, err = strconv.Atoi(strings.TrimSpace(text)); err != nil || *field < minimum || *field > maximum {
			return fmt.Errorf("must be a whole number from %d to %d", minimum, maximum)
		}
		return nil
	}
}

func sizeSetter(field *units.Size) setter {
	return func(text string) (err error) {
		if *field, err = units.ParseSize(text); err != nil || *field == 0 {
			return errors.New("must be a size such as 512KiB, 4MiB or 10GiB")
		}
		return nil
	}
}

// sizeLimitSetter is like sizeSetter, and also accepts 0 or "none" for no limit.
func sizeLimitSetter(field *units.Size) setter {
	return func(text string) error {
		if text == "0" || text == "none" {
			*field = 0
			return nil
		}
		return sizeSetter(field)(text)
	}
}

func durationSetter(field *time.Duration, minimum time.Duration) setter {
	return func(text string) (err error) {
		if *field, err = units.ParseDuration(text); err != nil {
			return errors.New("must be a duration such as 800ms, 30s, 24h or 7d")
		}
		if *field < minimum {
			return fmt.Errorf("must be at least %v", minimum)
		}
		return nil
	}
}

func (c *Config) setMinFreeBytes(text string) (err error) {
	if c.Storage.MinFreeBytes, err = units.ParseSize(text); err != nil {
		return errors.New("must be a size such as 128MiB or 1GiB, or 0 for no minimum")
	}
	return nil
}

func (c *Config) setPublicURL(text string) error {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || strings.ContainsAny(text, "?#<>\"") {
		return errors.New("must be an http or https URL such as https://notify.example.com, with an optional path and no credentials or query")
	}
	if strings.ContainsFunc(parsed.Host, func(r rune) bool { return r > unicode.MaxASCII }) {
		return errors.New("must have an ASCII host name, because mail headers contain it: use the xn-- form")
	}
	c.Server.PublicURL = strings.TrimRight(parsed.String(), "/")
	return nil
}

func (c *Config) setZone(name string) (err error) {
	if name = strings.TrimSpace(name); name == "" {
		return nil
	}
	if c.Zone, err = time.LoadLocation(name); err != nil {
		return errors.New("must be a time zone such as Asia/Shanghai or UTC")
	}
	return nil
}

func (c *Config) setBackoff(list string) error {
	items := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune("[, ]", r) })
	c.Retry.Backoff = make([]time.Duration, len(items))
	for i, item := range items {
		if durationSetter(&c.Retry.Backoff[i], time.Millisecond)(item) != nil {
			return errors.New("must be a list of durations such as [1s, 5s, 30s]")
		}
	}
	return nil
}
