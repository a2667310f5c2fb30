package service

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/secret"
)

// NewSourceKey generates an API key for a source.
func NewSourceKey() string { return secret.Generate("tsk_") }

// inheritFields copies the ID, timestamps and masked credentials to obj from old, its previous state (nil for a new object).
// It reports whether it generated an API key for a source.
func inheritFields(obj, old catalog.Object) (generated bool, err error) {
	if err := catalog.UnmaskCredentials(obj, old); err != nil {
		return false, err
	}
	if old != nil {
		head, oldHead := obj.Head(), old.Head()
		head.ID, head.CreatedAt, head.UpdatedAt = oldHead.ID, oldHead.CreatedAt, oldHead.UpdatedAt
	}
	switch obj := obj.(type) {
	case *catalog.APIKey:
		return false, generateAPIKey(obj, time.Now())
	case *catalog.Silence:
		if previous, ok := old.(*catalog.Silence); ok {
			obj.CreatedBy, obj.UpdatedBy = previous.CreatedBy, previous.UpdatedBy
		}
	case *catalog.Channel:
		if previous, ok := old.(*catalog.Channel); ok && previous.Type != obj.Type {
			return false, fielderror.Wrap("type", fmt.Errorf("cannot change from %s: create another channel", previous.Type))
		}
	case *catalog.Source:
		if previous, ok := old.(*catalog.Source); ok {
			obj.KeyHash, obj.LegacyName = cmp.Or(obj.KeyHash, previous.KeyHash), previous.LegacyName // a revert sets KeyHash
		}
		if obj.APIKey == "" && obj.KeyHash != "" {
			return false, nil
		}
		if generated = obj.APIKey == ""; generated {
			obj.APIKey = NewSourceKey()
		}
		if len(obj.APIKey) > 256 || strings.ContainsFunc(obj.APIKey, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return false, fielderror.Wrap("api_key", errors.New("must be at most 256 ASCII characters with no space, to fit in a header"))
		}
		obj.KeyHash = secret.HashKey(obj.APIKey)
	}
	return generated, nil
}

// validateObject validates obj and its references. A silence may keep an existing reference to
// a deleted object, because removing the reference would make it match more events.
func (c *Catalog) validateObject(obj, old catalog.Object, exists func(catalog.Kind, string) bool) error {
	if err := snapshot.Validate(c.env, obj); err != nil {
		return err
	}
	if getSourceStream(obj) != nil && getSourceStream(old) == nil && c.isNATSEmbedded {
		return fielderror.Wrap("stream", errors.New("needs nats.url: the embedded server has only Tidings' internal streams, so set nats.url to the external server that has this stream"))
	}
	var existingRefs []catalog.Reference
	if _, ok := old.(*catalog.Silence); ok {
		existingRefs = catalog.ListReferences(old)
	}
	for _, ref := range catalog.ListReferences(obj) {
		isSameRef := func(other catalog.Reference) bool { return other.Kind == ref.Kind && *other.Name == *ref.Name }
		if !slices.ContainsFunc(existingRefs, isSameRef) && !exists(ref.Kind, *ref.Name) {
			if obj.Kind() == catalog.Templates {
				return fielderror.Wrap(ref.Field, template.NewUnknownIncludeError(*ref.Name))
			}
			return fielderror.Wrap(ref.Field, fmt.Errorf("there is no %s named %q", ref.Kind.Singular(), *ref.Name))
		}
	}
	return nil
}

func getSourceStream(obj catalog.Object) *catalog.Stream {
	if source, ok := obj.(*catalog.Source); ok {
		return source.Stream
	}
	return nil
}

// flattenFields returns the editable fields of obj for comparison, with one entry per channel config key.
func flattenFields(obj catalog.Object) map[string]any {
	fields := catalog.EditableFields(obj)
	if config, ok := fields["config"].(map[string]any); ok {
		delete(fields, "config")
		for key, value := range config {
			fields["config."+key] = value
		}
	}
	if source, ok := obj.(*catalog.Source); ok {
		fields["api_key"] = source.KeyHash
	}
	return fields
}

func isUnchanged(obj, old catalog.Object) bool {
	return old != nil && reflect.DeepEqual(flattenFields(obj), flattenFields(old))
}
