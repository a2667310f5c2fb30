package contact

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"

	"github.com/tidings/tidings/internal/platform/fielderror"
)

// The limits of a contact. They bound the size of a shard.
const (
	MaxNameLength     = 190 // characters of a name, display name or tag
	MaxTags           = 64
	MaxAttributeBytes = 4096 // as compact JSON
)

// Normalize validates the contact and converts its fields to their stored form. Empty addresses and repeated tags are dropped.
// An error is a [*fielderror.Error].
func (c *Contact) Normalize() error {
	if err := ValidateName(c.Name); err != nil {
		return fielderror.Wrap("name", err)
	}
	c.DisplayName, c.Team = strings.TrimSpace(c.DisplayName), strings.TrimSpace(c.Team)
	if err := validateText(c.DisplayName); err != nil {
		return fielderror.Wrap("display_name", err)
	}
	for _, step := range []struct {
		field     string
		normalize func() error
	}{
		{"team", func() error { return validateText(c.Team) }},
		{"timezone", c.normalizeTimezone},
		{"locale", c.normalizeLocale},
		{"addresses", c.normalizeAddresses},
		{"tags", c.normalizeTags},
		{"attributes", c.normalizeAttributes},
	} {
		if err := step.normalize(); err != nil {
			return fielderror.Wrap(step.field, err)
		}
	}
	return nil
}

// ValidateName checks the name of a contact or a tag.
func ValidateName(name string) error {
	switch {
	case name == "":
		return errors.New("is required")
	case name != strings.TrimSpace(name):
		return errors.New("begins or ends with a space")
	case strings.ContainsAny(name, ",;"):
		return errors.New("contains a comma or a semicolon, which separate recipients")
	}
	if err := rejectScientificNotation(name); err != nil {
		return err
	}
	return validateText(name)
}

func validateText(text string) error {
	switch {
	case utf8.RuneCountInString(text) > MaxNameLength:
		return fmt.Errorf("is longer than %d characters", MaxNameLength)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return errors.New("contains a non-printable character")
	}
	return nil
}

func (c *Contact) normalizeAddresses() (err error) {
	maps.DeleteFunc(c.Addresses, func(_ AddressKind, address string) bool { return strings.TrimSpace(address) == "" })
	for _, kind := range slices.Sorted(maps.Keys(c.Addresses)) {
		if c.Addresses[kind], err = NormalizeAddress(kind, c.Addresses[kind]); err != nil {
			return fielderror.Wrap(string(kind), err)
		}
	}
	if err := c.rejectAmbiguousPhone(); err != nil {
		return fielderror.Wrap(string(Phone), err)
	}
	if len(c.Addresses) == 0 {
		c.Addresses = nil
	}
	return nil
}

// mainlandZones are the IANA names of mainland China's time zones, with their aliases.
var mainlandZones = []string{"Asia/Shanghai", "Asia/Urumqi", "Asia/Chongqing", "Asia/Chungking", "Asia/Harbin", "Asia/Kashgar", "PRC"}

// rejectAmbiguousPhone rejects a number without a country code if the time zone, or else the locale, is not mainland China's.
// Spreadsheets drop a leading + or 0, which makes +1 415 555 0123 and Germany's 0151 12345678 valid mainland numbers.
func (c *Contact) rejectAmbiguousPhone() error {
	number := c.Addresses[Phone]
	if !mainlandPhonePattern.MatchString(number) || slices.Contains(mainlandZones, c.Timezone) {
		return nil
	}
	const advice = "write it with + and the country code, which is +86 for mainland China"
	if c.Timezone != "" {
		return fmt.Errorf("%q is ambiguous for a contact in %s: %s", number, c.Timezone, advice)
	}
	if baseLanguage, _, _ := strings.Cut(c.Locale, "-"); c.Locale != "" && baseLanguage != "zh" {
		return fmt.Errorf("%q is ambiguous for a contact with the locale %s: %s", number, c.Locale, advice)
	}
	return nil
}

func (c *Contact) normalizeTimezone() error {
	c.Timezone = strings.TrimSpace(c.Timezone)
	if c.Timezone == "" {
		return nil
	}
	_, err := LoadZone(c.Timezone)
	return err
}

// zonesByName caches [time.LoadLocation], which reads and parses a file on each call.
var zonesByName sync.Map

// LoadZone returns the time zone with an IANA name. It is cached, so equal names give the same pointer.
func LoadZone(name string) (*time.Location, error) {
	if zone, found := zonesByName.Load(name); found {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" || name != path.Clean(name) {
		return nil, fmt.Errorf("%.80q is not a time zone such as Europe/Berlin", name)
	}
	zonesByName.Store(name, zone)
	return zone, nil
}

func (c *Contact) normalizeLocale() error {
	c.Locale = strings.TrimSpace(c.Locale)
	if c.Locale == "" {
		return nil
	}
	tag, err := language.Raw.Parse(c.Locale)
	if err != nil || tag.IsRoot() || len(c.Locale) > MaxNameLength {
		return fmt.Errorf("%.80q is not a language tag such as de or zh-CN", c.Locale)
	}
	c.Locale = tag.String()
	return nil
}

func (c *Contact) normalizeTags() error {
	if len(c.Tags) > MaxTags {
		return fmt.Errorf("has %d tags; the limit is %d", len(c.Tags), MaxTags)
	}
	var tags []string
	for i, tag := range c.Tags {
		tag = strings.TrimSpace(tag)
		if err := ValidateName(tag); err != nil {
			return fielderror.Wrap(fmt.Sprintf("[%d]", i), err)
		}
		if !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	c.Tags = tags
	return nil
}

// normalizeAttributes sorts the keys, so that equal attributes have equal bytes. Numbers keep their digits.
func (c *Contact) normalizeAttributes() error {
	if len(c.Attributes) == 0 || c.Attributes.Kind() == 'n' {
		c.Attributes = nil
		return nil
	}
	if c.Attributes.Kind() != '{' || c.Attributes.Format(jsontext.ReorderRawObjects(true)) != nil {
		return errors.New("must be an object with unique keys")
	}
	if len(c.Attributes) > MaxAttributeBytes {
		return fmt.Errorf("takes %d bytes as JSON; the limit is %d", len(c.Attributes), MaxAttributeBytes)
	}
	if string(c.Attributes) == "{}" {
		c.Attributes = nil
	}
	return nil
}
