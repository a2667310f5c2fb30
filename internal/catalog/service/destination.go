package service

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// inheritFieldsAs calls [inheritFields]. If principal is an editor, or an admin of one team, it rejects a channel that
// keeps a stored credential and changes where it is sent, which would disclose the credential.
func (c *Catalog) inheritFieldsAs(principal access.Principal, obj, old catalog.Object) (generated bool, err error) {
	channel, isChannel := obj.(*catalog.Channel)
	isRestricted := principal.Role == access.Editor || principal.Role == access.Admin && principal.Team != ""
	if !isChannel || old == nil || !isRestricted {
		return inheritFields(obj, old)
	}
	requested := flattenSettings(channel.Config)
	if _, err := inheritFields(obj, old); err != nil {
		return false, err
	}
	changed := findChangedDestination(c.env.Types.Lookup(channel.Type), flattenSettings(old.(*catalog.Channel).Config), flattenSettings(channel.Config))
	if changed == "" {
		return false, nil
	}
	for _, path := range slices.Sorted(maps.Keys(requested)) {
		if requested[path] == catalog.Mask {
			return false, fielderror.Wrap("config."+path, fmt.Errorf("must be given again, because config.%s changes where the channel's credentials are sent", changed))
		}
	}
	return false, nil
}

// flattenSettings returns the text of each value in config by its path, such as headers.Authorization.
func flattenSettings(config map[string]any) map[string]string {
	settings := map[string]string{}
	for name, value := range config {
		entries, isMap := value.(map[string]any)
		if !isMap {
			settings[name] = fmt.Sprint(value)
		}
		for path, text := range flattenSettings(entries) {
			settings[name+"."+path] = text
		}
	}
	return settings
}

// findChangedDestination returns the path of a setting that selects where credentials go and differs between before and after, or "".
func findChangedDestination(channelType *channels.Type, before, after map[string]string) string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	for _, path := range paths {
		if before[path] != after[path] && isDestination(channelType, path) {
			return path
		}
	}
	return ""
}

// destinationWords are the words that mark a setting as an address or as TLS trust, so that a new channel type is covered by its names.
var destinationWords = []string{"url", "server", "endpoint", "host", "port", "proxy", "tls"}

func isDestination(channelType *channels.Type, path string) bool {
	for word := range strings.FieldsFuncSeq(strings.ToLower(path), func(r rune) bool { return r < 'a' || r > 'z' }) {
		if slices.Contains(destinationWords, word) {
			return true
		}
	}
	return channelType == nil || slices.ContainsFunc(channelType.Fields, func(f channels.Field) bool { return f.Name == path && f.Kind == channels.URL })
}
