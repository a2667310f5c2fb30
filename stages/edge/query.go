package edge

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"
)

// reservedParameters are the query parameters that never become fields. Letter case is ignored, so that a mistyped key is not stored.
var reservedParameters = []string{"key", "access_token", "event"}

// secondQueryStart matches what a sender that appends its own "?a=b" makes of a URL that has a query.
var secondQueryStart = regexp.MustCompile(`((?:^|&)(?:key|access_token|event)=[^&?]*)\?([\w.]+=)`)

// repairQuery undoes what senders and web pages do to the separators of a configured URL.
func repairQuery(uri *fasthttp.URI) {
	if query := uri.QueryString(); bytes.ContainsAny(query, "?;") {
		query = bytes.ReplaceAll(query, []byte("&amp;"), []byte("&"))
		uri.SetQueryStringBytes(secondQueryStart.ReplaceAll(query, []byte("$1&$2")))
	}
}

// extractQueryFields returns query without its reserved parameters, and otherwise as it was sent.
func extractQueryFields(query []byte) []byte {
	var kept [][]byte
	for parameter := range bytes.SplitSeq(query, []byte("&")) {
		name, _, _ := bytes.Cut(parameter, []byte("="))
		if len(parameter) > 0 && !slices.Contains(reservedParameters, strings.ToLower(string(fasthttp.AppendUnquotedArg(nil, name)))) {
			kept = append(kept, parameter)
		}
	}
	return bytes.Join(kept, []byte("&"))
}
