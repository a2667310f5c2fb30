package admin

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/messagelog"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func newLiveRecords(count int, text string) (records []*messagelog.LiveRecord) {
	for range count {
		records = append(records, &messagelog.LiveRecord{Record: &message.LogRecord{Content: message.Content{Text: text}}, Payload: "{}", HasPayload: true})
	}
	return records
}

func drainQueue(t *testing.T, follower *logFollower) string {
	t.Helper()
	var output strings.Builder
	if _, err := follower.writeEvents(&output); err != nil {
		t.Fatal(err)
	}
	return output.String()
}

func TestFollowerReportsMissedRecordsWhenFull(t *testing.T) {
	const fieldBytes = messagelog.LivePayloadBytes
	const recordCount = 2 * streamBufferBytes / fieldBytes
	follower := &logFollower{sseQueue: newSSEQueue()}
	follower.AddRecords(newLiveRecords(recordCount, strings.Repeat("x", 2*fieldBytes)))
	got := drainQueue(t, follower)
	missed := recordCount - strings.Count(got, `data: {"id"`)
	if missed == 0 || len(got) > streamBufferBytes+2*fieldBytes || !strings.HasSuffix(got, fmt.Sprintf("event: missed\ndata: {\"missed\":%d}\n\n", missed)) {
		t.Errorf("%d records are missing from %d bytes that end in %q", missed, len(got), got[len(got)-50:])
	}

	follower.AddRecords(newLiveRecords(1, "x"))
	if got := drainQueue(t, follower); strings.Count(got, "data: ") != 1 || strings.Contains(got, "missed") {
		t.Errorf("after draining the queue: %s", got)
	}
}

func TestFollowerMarksAbsentOrLongPayloadAsTruncated(t *testing.T) {
	records := newLiveRecords(3, "x")
	records[0].Payload, records[0].HasPayload = "", false
	records[2].Payload = strings.Repeat("库", messagelog.LivePayloadBytes)[:messagelog.LivePayloadBytes+1]
	follower := &logFollower{sseQueue: newSSEQueue()}
	follower.AddRecords(records)
	got := gjson.Get(strings.ReplaceAll(drainQueue(t, follower), "data: ", ""), "..#.[payload,truncated]").Raw
	if !strings.HasPrefix(got, `[["",["payload"]],["{}"],["库库`) || !strings.HasSuffix(got, `库…",["payload"]]]`) {
		t.Errorf("got %s", got)
	}
}

func TestStreamSendsBehindEventWhenRecordStageIsNotRunning(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t)
	a := New(Options{Config: config.Default(), MessageLog: messagelog.New(storetest.New(t), messagelog.Options{Journal: p.JournalWriter, Circuits: p.Circuits})})
	var ctx fasthttp.RequestCtx
	ctx.Init(new(fasthttp.Request), nil, nil)
	ctx.Request.Header.Set("Authorization", "Bearer key")
	auth := authorizer{settings: config.Server{AdminKey: "key"}, replica: p.Catalog}
	if _, err := a.streamRecords(&request{http: &ctx, ctx: t.Context(), auth: auth}); err != nil {
		t.Fatal(err)
	}
	defer ctx.Response.Reset() // closes the body stream
	const expected = ": live\n\nevent: behind\ndata: {}\n\n"
	reader, writer := io.Pipe()
	defer reader.Close()
	body := ctx.Response.BodyStream().(io.WriterTo)
	go func() { _, _ = body.WriteTo(writer) }()
	got := make([]byte, len(expected))
	if _, err := io.ReadFull(reader, got); err != nil || string(got) != expected {
		t.Errorf("got %q, %v, expected %q", got, err, expected)
	}
}

func TestFollowersShareEncodingsOnlyWithTheSameMasker(t *testing.T) {
	const token = "SecretTokenOfTwentyTwoCharacters"
	records := newLiveRecords(1, "https://t.example/ack/"+token)
	auth := authorizer{settings: config.Server{PublicURL: "https://t.example"}}
	for _, role := range []access.Role{access.Admin, access.Viewer, access.Responder, access.Viewer, access.Admin} {
		follower := &logFollower{newSSEQueue(), auth.newLinkMasker(access.Principal{Role: role})}
		follower.AddRecords(records)
		if got := drainQueue(t, follower); strings.Contains(got, token) == (role == access.Viewer) {
			t.Errorf("%s received %s", role, got)
		}
	}
}
