package mock

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/internal/platform/units"
)

func TestServerAppliesQueuedResponsesThenRateLimit(t *testing.T) {
	provider := *Webhook
	provider.Rate = units.Rate{Count: 2, Per: time.Hour}
	server := Start(&provider)
	defer server.Close()
	endpoint, err := new(httpclient.Transport).NewEndpoint(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	server.QueueResponses(provider.Rejected)
	statuses := make(chan []int)
	go func() {
		var seen []int
		for i := range 4 {
			reply, _ := endpoint.Do(t.Context(), httpclient.Request{Body: channels.EncodeJSON(i)})
			seen = append(seen, reply.Status)
		}
		statuses <- seen
	}()
	if got, err := server.WaitForDeliveries(t.Context(), 2); err != nil || got[0].Body != "1" || got[1].Body != "2" {
		t.Errorf("delivered %v, %v", got, err)
	}
	if got := <-statuses; !slices.Equal(got, []int{http.StatusGone, http.StatusOK, http.StatusOK, http.StatusTooManyRequests}) {
		t.Errorf("statuses %v", got)
	}
}
