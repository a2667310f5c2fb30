package pages

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"

	"github.com/valyala/fasthttp"
	"golang.org/x/text/language"

	"github.com/tidings/tidings/internal/platform/httpserver"
)

var (
	//go:embed templates/*.html
	templateFiles embed.FS
	//go:embed templates/style.css
	stylesheet string

	errorTemplate = parseTemplate("error.html")

	stylesheetHash  = sha256.Sum256([]byte(stylesheet))
	responseHeaders = map[string]string{
		"Content-Security-Policy": "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(stylesheetHash[:]) + "'; " +
			"img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
		"Cache-Control":          "no-store",
		"Referrer-Policy":        "no-referrer", // the URL is the credential
		"X-Content-Type-Options": "nosniff",
		"X-Robots-Tag":           "noindex, nofollow",
	}
)

// page is a response before its language is known. Its template defines "title" and "main".
type page struct {
	status   int
	template *template.Template
	data     any
}

// parseTemplate returns the layout around the named file.
func parseTemplate(name string) *template.Template {
	return template.Must(template.ParseFS(templateFiles, "templates/layout.html", "templates/"+name))
}

func newErrorPage(status int) page { return page{status, errorTemplate, status} }

// view is the data of every template.
type view struct {
	IsChinese  bool
	Stylesheet template.CSS
	Data       any
}

// Translate returns the text in the page's language.
func (v view) Translate(english, chinese string) string {
	if v.IsChinese {
		return chinese
	}
	return english
}

func writePage(ctx *fasthttp.RequestCtx, p page) {
	ctx.SetStatusCode(p.status)
	ctx.SetContentType("text/html; charset=utf-8")
	for name, value := range responseHeaders {
		ctx.Response.Header.Set(name, value)
	}
	httpserver.SetStatusHeaders(ctx)
	isChinese := prefersChinese(string(ctx.QueryArgs().Peek("lang")), string(ctx.Request.Header.Peek(fasthttp.HeaderAcceptLanguage)))
	if err := p.template.Execute(ctx, view{IsChinese: isChinese, Stylesheet: template.CSS(stylesheet), Data: p.data}); err != nil {
		panic(err) // a mistake in the template, which the server converts to a 500
	}
}

// prefersChinese reports whether Chinese precedes English in lists that have the syntax of Accept-Language.
func prefersChinese(lists ...string) bool {
	for _, list := range lists {
		tags, _, _ := language.ParseAcceptLanguage(list) // a malformed list states no preference
		for _, tag := range tags {
			if base, _, _ := tag.Raw(); base.String() == "zh" || base.String() == "en" {
				return base.String() == "zh"
			}
		}
	}
	return false
}
