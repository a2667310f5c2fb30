package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidings/tidings/internal/catalog/file"
)

func newSendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send [FIELD=VALUE... | BODY]",
		Short: "Post an event",
		Long: `Post an event and print the ingest result. The body is built from FIELD=VALUE arguments, or read from a single argument,
--data or standard input.

With a source's API key in --key, the event goes to the public endpoint. With the admin key, which is read from the local
server's data directory by default, --source selects the source; it is optional if there is only one.`,
		Example: `  tidings send text=Hello
  tidings send --source shop --event stock.low sku=cups stock=3 merchant.tier=gold
  df -h | tidings send --source cron    for a source whose parse_mode is text
  tidings send --key "$SOURCE_KEY" -H 'X-GitHub-Event: push' < push.json`,
	}
	flags := cmd.Flags()
	source := flags.StringP("source", "s", "", "send as the source of this `name`, with the admin key")
	event := flags.StringP("event", "e", "", "the event's `name` (default: from the body or the source)")
	data := flags.StringP("data", "d", "", "the `body`, sent verbatim")
	headers := flags.StringArrayP("header", "H", nil, "a `header` such as 'Idempotency-Key: 42'; needs a source's key, and may be repeated")
	return newClientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		asAdmin := *source != "" || s.keyFile != ""
		if asAdmin && len(*headers) > 0 {
			return errors.New("--header needs a source's key in --key, and no --source")
		}
		header, err := parseHeaders(*headers)
		if err != nil {
			return err
		}
		body := []byte(*data)
		if !flags.Changed("data") {
			body, err = buildEventBody(ctx, args)
		} else if len(args) > 0 {
			err = errors.New("--data cannot be combined with arguments")
		}
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(ctx, sendTimeout, errSendTimeout)
		defer cancel()
		if asAdmin {
			return s.sendAsSource(ctx, *source, *event, body)
		}
		return s.sendWithSourceKey(ctx, *event, header, body)
	})
}

func parseHeaders(lines []string) (http.Header, error) {
	header := http.Header{}
	for _, line := range lines {
		name, value, found := strings.Cut(line, ":")
		if !found {
			return nil, errors.New("--header must have the form 'Name: value'")
		}
		header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return header, nil
}

var fieldSyntax = regexp.MustCompile(`^[\pL\pN_-]+(\.[\pL\pN_-]+)*=`)

func buildEventBody(ctx context.Context, args []string) ([]byte, error) {
	switch {
	case len(args) == 0 && isTerminal(os.Stdin):
		return nil, errors.New("no event body: pass fields such as text=Hello, a body argument, or standard input")
	case len(args) == 0 || len(args) == 1 && args[0] == "-":
		body, err := readInput(ctx, "-")
		if err == nil {
			body, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), body) // PowerShell writes UTF-16
		}
		return body, err
	case len(args) == 1 && !fieldSyntax.MatchString(args[0]):
		return []byte(args[0]), nil
	}
	fields := map[string]any{}
	for _, arg := range args {
		if !fieldSyntax.MatchString(arg) || !utf8.ValidString(arg) {
			return nil, fmt.Errorf("%q is not FIELD=VALUE in UTF-8; a body with spaces needs quotes", arg)
		}
		path, value, _ := strings.Cut(arg, "=")
		if !setField(fields, path, file.Unquoted(value)) {
			return nil, fmt.Errorf("the field %s is given twice, or inside another", path)
		}
	}
	return compactJSON(fields)
}

// setField sets value at a dotted path. It returns false if the path conflicts with an existing field.
func setField(fields map[string]any, path string, value any) bool {
	name, rest, nested := strings.Cut(path, ".")
	exists := fields[name] != nil
	if !nested {
		fields[name] = value
		return !exists
	}
	if !exists {
		fields[name] = map[string]any{}
	}
	inner, ok := fields[name].(map[string]any)
	return ok && setField(inner, rest, value)
}
