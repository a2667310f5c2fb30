package admin

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/link"
)

// linkMasker hides the signed links in the messages that a response contains.
// A link acts without a key, so reading one would give a key a permission that its role lacks.
type linkMasker struct {
	pattern *regexp.Regexp // nil if nothing is hidden
}

// newLinkMasker returns the masker for the responses to principal.
func (a authorizer) newLinkMasker(principal access.Principal) linkMasker {
	canEditOptOuts := principal.Role.Includes(access.Editor) && principal.Team == ""
	if a.settings.PublicURL == "" || canEditOptOuts {
		return linkMasker{}
	}
	purposes := []link.Purpose{link.Unsubscribe}
	if !principal.Role.Includes(access.Responder) {
		purposes = append(purposes, link.Acknowledge)
	}
	var prefixes []string
	for _, purpose := range purposes {
		prefix := a.settings.PublicURL + "/" + string(purpose) + "/"
		// A link is escaped where it is a query parameter of another, such as a chat app's deep link.
		prefixes = append(prefixes, regexp.QuoteMeta(prefix), regexp.QuoteMeta(url.QueryEscape(prefix)))
	}
	return linkMasker{regexp.MustCompile(`(` + strings.Join(prefixes, "|") + `)[\w-]+`)}
}

func (m linkMasker) mask(text []byte) []byte {
	if m.pattern == nil {
		return text
	}
	return m.pattern.ReplaceAll(text, []byte("${1}"+catalog.Mask))
}

func (m linkMasker) maskResponse(response *fasthttp.Response) {
	if m.pattern != nil {
		response.SetBodyRaw(m.mask(response.Body()))
	}
}

// String returns a value that is equal for maskers that hide the same links.
func (m linkMasker) String() string {
	if m.pattern == nil {
		return ""
	}
	return m.pattern.String()
}
