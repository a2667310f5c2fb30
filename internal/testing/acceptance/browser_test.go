package acceptance

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// The viewport of a small phone, in CSS pixels.
const phoneWidth, phoneHeight = 360, 740

// startProxiedServer runs a server whose public URL is a reverse proxy that removes a path prefix. requestedPaths has the paths that the proxy received.
func startProxiedServer(t *testing.T) (s *server, requestedPaths *sync.Map) {
	t.Helper()
	const prefix = "/tidings"
	proxy, requestedPaths := httptest.NewUnstartedServer(nil), new(sync.Map)
	t.Cleanup(proxy.Close)
	s = startServer(t, "TIDINGS_SERVER_PUBLIC_URL=http://"+proxy.Listener.Addr().String()+prefix+"/")
	backend, err := url.Parse(s.URL)
	requireNoError(t, err)
	forward := http.StripPrefix(prefix, &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(backend) },
		Transport: &http.Transport{DisableKeepAlives: true}, // a pooled connection would be stale after a restart
	})
	proxy.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requestedPaths.Store(r.URL.Path, true)
		forward.ServeHTTP(w, r)
	})
	proxy.Start()
	return s, requestedPaths
}

// phone is a headless Chromium with a phone's viewport, which can reach only loopback.
type phone struct {
	ctx context.Context
	t   *testing.T
}

func startPhone(t *testing.T) phone {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium does not start as root otherwise
	)
	ctx, cancelTimeout := context.WithTimeout(context.Background(), 3*waitTimeout)
	t.Cleanup(cancelTimeout)
	ctx, cancelAllocator := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancelAllocator)
	ctx, cancelTab := chromedp.NewContext(ctx)
	t.Cleanup(cancelTab)
	p := phone{ctx, t}
	p.run(chromedp.EmulateViewport(phoneWidth, phoneHeight, chromedp.EmulateScale(2), chromedp.EmulatePortrait, chromedp.EmulateMobile))
	p.configure("en-US", "light")
	return p
}

func (p phone) run(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	requireNoError(p.t, chromedp.Do(p.ctx, actions...))
}

// configure sets the browser's language, and its color scheme to light or dark.
func (p phone) configure(language, colorScheme string) {
	p.t.Helper()
	p.run(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: "Mobile", AcceptLanguage: language})
		if err != nil {
			return err
		}
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: colorScheme}}
		_, err = cdp.Call(ctx, target, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return err
	}))
}

func (p phone) open(url string) {
	p.t.Helper()
	p.load(chromedp.Navigate(url))
}

func (p phone) click(selector string) {
	p.t.Helper()
	p.load(chromedp.Click(chromedp.CSS(selector)))
}

func (p phone) load(action chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	_, err := chromedp.RunResponse(p.ctx, action)
	requireNoError(p.t, err)
}

// findLayoutProblems lists what would make a page unusable on a phone, or shows that alert text has become markup.
const findLayoutProblems = `[
	document.documentElement.scrollWidth > screen.width && "it scrolls sideways",
	getComputedStyle(document.querySelector("section")).borderRadius === "0px" && "its style sheet is blocked",
	[...document.querySelectorAll("button")].some(b => b.offsetHeight < 44) && "a button is too small to tap",
	document.querySelector("script, img, iframe") && "it has a script, an image or a frame",
].filter(Boolean).join("; ")`

// expectPage checks the layout and the text of the page. If TIDINGS_TEST_SCREENSHOTS names a directory, it saves NAME.png there.
func (p phone) expectPage(name string, texts ...string) {
	p.t.Helper()
	text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText"))
	requireNoError(p.t, err)
	assertContains(p.t, strings.Join(strings.Fields(text), " "), texts...)
	if problems, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](findLayoutProblems)); problems != "" || err != nil {
		p.t.Errorf("page %s: %s (%v)", name, problems, err)
	}
	if directory := os.Getenv("TIDINGS_TEST_SCREENSHOTS"); directory != "" {
		image, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		requireNoError(p.t, err)
		requireNoError(p.t, os.WriteFile(filepath.Join(directory, name+".png"), image, 0o600))
	}
}

// expectOnlyPages fails if a page made the browser request anything but pages under pathPrefix.
func expectOnlyPages(t *testing.T, requestedPaths *sync.Map, pathPrefix string) {
	t.Helper()
	for path := range requestedPaths.Range {
		if !strings.HasPrefix(path.(string), pathPrefix) {
			t.Errorf("the browser requested %s", path)
		}
	}
}
