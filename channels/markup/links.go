package markup

import (
	"math/bits"
	"net/url"
	"strings"
)

// WithoutLinks returns a variant of d that writes only the label of a link or an image, and a bare URL in full.
func (d *Dialect) WithoutLinks() *Dialect {
	variant := *d
	variant.omitsLinks = true
	return &variant
}

// WithoutMentions returns a variant of d that writes a mention tag as text, if isOmitted returns true for its ID.
func (d *Dialect) WithoutMentions(isOmitted func(id string) bool) *Dialect {
	variant := *d
	variant.isMentionOmitted = isOmitted
	return &variant
}

// WithReservedEntities returns a variant of d that leaves count of the provider's entities for the caller's mentions.
func (d *Dialect) WithReservedEntities(count int) *Dialect {
	variant := *d
	variant.maxEntities -= count
	return &variant
}

// isUserLink reports whether r is a Telegram mention, which has the syntax of a link.
func (r *run) isUserLink() bool {
	return r.styles&link != 0 && strings.HasPrefix(r.target, "tg://user?")
}

// isTelegramLink reports whether Telegram keeps a link to target. It silently drops the others.
func isTelegramLink(target string) bool {
	u, err := url.Parse(target)
	return err == nil && (u.Scheme == "tg" || (u.Scheme == "http" || u.Scheme == "https") && strings.ContainsAny(u.Hostname(), ".:"))
}

// adaptLinks applies the provider's restrictions on links and on the number of entities to runs.
func (d *Dialect) adaptLinks(runs []run) {
	if d.omitsLinks || d.isLinkSupported != nil {
		d.removeUnsupportedLinks(runs)
	}
	if d.maxEntities > 0 {
		d.limitEntities(runs)
	}
}

// removeUnsupportedLinks turns links into text. Unless d.omitsLinks is set, their target follows the label.
func (d *Dialect) removeUnsupportedLinks(runs []run) {
	var label string
	for i := range runs {
		r := &runs[i]
		if r.styles&(link|image) == 0 || r.isUserLink() || !d.omitsLinks && d.isLinkSupported(r.target) {
			continue
		}
		r.styles &^= link | image
		label += r.text
		if i+1 < len(runs) && runs[i+1].styles&(link|image) != 0 && runs[i+1].target == r.target {
			continue
		}
		if !d.omitsLinks && r.kind != autolink && label != r.target {
			r.text += " (" + r.target + ")"
		}
		label = ""
	}
}

// limitEntities removes styles until the runs need at most d.maxEntities entities. Mentions and the final URL are kept
// first, then the other links, and then the other styles, each in order.
func (d *Dialect) limitEntities(runs []run) {
	remaining := d.maxEntities - 1 // one is for the link after TruncationMarker
	kept := make([]style, len(runs))
	keepStyles := func(selectStyles func(index int) style) {
		for i := range runs {
			added := runs[i].styles & selectStyles(i) &^ kept[i]
			count := bits.OnesCount16(uint16(added))
			if strings.TrimSpace(runs[i].text) == "" {
				count = 0
			}
			if count <= remaining {
				kept[i], remaining = kept[i]|added, remaining-count
			}
		}
	}
	keepStyles(func(i int) style {
		if runs[i].isUserLink() || i == len(runs)-1 {
			return link
		}
		return 0
	})
	keepStyles(func(int) style { return link | image })
	keepStyles(func(int) style { return ^style(0) })
	for i := range runs {
		runs[i].styles = kept[i]
	}
}
