package edge

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/embedded"
	"github.com/tidings/tidings/internal/platform/secret"
)

// BenchmarkTransports sends small events from many callers, each waiting for its result.
func BenchmarkTransports(b *testing.B) {
	f := newFixture(b, newSource("shop", withRateLimit(1e6)))
	body := []byte(`{"pad":"` + strings.Repeat("x", 190) + `"}`)
	run := func(name string, notify func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(128)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := notify(); err != nil {
						b.Error(err)
						return
					}
				}
			})
		})
	}
	httpClient := &fasthttp.Client{MaxConnsPerHost: 1 << 16}
	run("http", func() error {
		request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
		defer fasthttp.ReleaseRequest(request)
		defer fasthttp.ReleaseResponse(response)
		request.SetRequestURI(f.url)
		request.Header.SetMethod(fasthttp.MethodPost)
		request.Header.Set("Authorization", "Bearer shop-key")
		request.SetBodyRaw(body)
		return httpClient.Do(request, response)
	})

	f.Server.SetCredentials(func(p embedded.Principal) string { return secret.HashKey(p.Name + "-key") })
	conn := must(nats.Connect(f.Server.URL(), nats.UserInfo("shop", "shop-key")))
	defer conn.Close()
	run("nats", func() error {
		_, err := conn.Request("tidings.in.shop", body, bustest.Timeout)
		return err
	})
}
