package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/testing/harness"
)

const (
	// rareCount is the number of records with the rare values. They are the oldest, so a search must read every record.
	rareCount     = 3
	fillBatchSize = 5000
	recordSpacing = 10 * time.Millisecond
)

// searchOptions are the flags of the search scenario.
type searchOptions struct {
	recordCount int
	dataDir     string // kept between runs, or empty
	usesMySQL   bool
}

// searchCase is one query of the search scenario.
type searchCase struct {
	filter        api.Filter
	expectedCount int // of the first page
	target        time.Duration
}

var searchCases = []searchCase{
	{api.Filter{Search: "DISKFULL"}, api.DefaultPageSize, time.Second},
	{api.Filter{Search: "磁盘"}, api.DefaultPageSize, time.Second},
	{api.Filter{Search: "Zanzibar"}, rareCount, 5 * time.Second},
	{api.Filter{Search: "不存在"}, 0, 5 * time.Second},
	{api.Filter{Where: []string{"labels.severity=critical"}}, api.DefaultPageSize, time.Second},
	{api.Filter{Where: []string{"labels.instance=zanzibar-1"}}, rareCount, 5 * time.Second},
	{api.Filter{Where: []string{"labels.instance=~^zanz"}}, rareCount, 5 * time.Second},
	{api.Filter{Where: []string{"value>1000"}}, rareCount, 5 * time.Second},
	{api.Filter{To: "user7@example.com"}, api.DefaultPageSize, time.Second},
	{api.Filter{To: "rare@example.com"}, rareCount, 5 * time.Second},
}

// measureSearch times the first page of each filter that requires a scan.
func (b *bench) measureSearch(ctx context.Context, out io.Writer) (err error) {
	cfg := config.Default()
	cfg.DataDir = cmp.Or(b.search.dataDir, filepath.Join(b.dir, "search"))
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return err
	}
	var env []string
	if b.search.usesMySQL {
		if env, err = b.createMySQLDatabase(ctx); err != nil {
			return err
		}
		cfg.Database = parseDatabaseEnv(env)
	}
	if err := fillLog(ctx, cfg, b.search.recordCount); err != nil {
		return fmt.Errorf("fill the log: %w", err)
	}
	server, err := harness.StartTidings(ctx, b.tidings, filepath.Join(b.dir, "run"), append(env, "TIDINGS_DATA_DIR="+cfg.DataDir))
	if err != nil {
		return err
	}
	defer removeServer(server)

	fmt.Fprintf(out, "\n| Search of %d records | First page | Target | CPU | Total |\n|---|--:|--:|--:|--:|\n", b.search.recordCount)
	for _, c := range searchCases {
		query := c.filter.Search + c.filter.To + strings.Join(c.filter.Where, "")
		startedAt, cpuBefore := time.Now(), server.CPU()
		page, err := server.Client.Logs(ctx, c.filter, 1, api.DefaultPageSize)
		if err != nil {
			return fmt.Errorf("search for %s: %w", query, err)
		}
		elapsed, total := time.Since(startedAt), strconv.Itoa(page.Total)
		if len(page.Data) != c.expectedCount {
			return fmt.Errorf("search for %s returned %d records, expected %d", query, len(page.Data), c.expectedCount)
		}
		if page.IsTotalLowerBound {
			total = "at least " + total
		}
		parameter, _, _ := strings.Cut(c.filter.Query().Encode(), "=")
		fmt.Fprintf(out, "| `%s=%s` | %.2f s | %.0f s | %.2f s | %s |\n",
			parameter, query, elapsed.Seconds(), c.target.Seconds(), (server.CPU() - cpuBefore).Seconds(), total)
	}
	_, peakMB := server.Memory()
	fmt.Fprintf(out, "\nPeak memory during the searches: %d MB.\n", peakMB)
	return nil
}

// parseDatabaseEnv returns the settings that the variables of [harness.MySQL.NewDatabase] stand for.
func parseDatabaseEnv(env []string) config.Database {
	values := map[string]string{}
	for _, variable := range env {
		name, value, _ := strings.Cut(strings.TrimPrefix(variable, "TIDINGS_DATABASE_"), "=")
		values[name] = value
	}
	port, _ := strconv.Atoi(values["PORT"]) // the harness formatted it
	return config.Database{Host: values["HOST"], Port: port, User: values["USER"], Database: values["DATABASE"]}
}

// fillLog writes directly to the database until it has recordCount records. It continues an interrupted call.
func fillLog(ctx context.Context, cfg *config.Config, recordCount int) error {
	db, err := store.Open(ctx, cfg)
	if err != nil {
		return err
	}
	defer db.Close()
	acceptedAt := time.Now().Add(-time.Duration(recordCount) * recordSpacing)
	storedCount, err := db.List(ctx, store.Filter{}, 0, 1, func(newest *store.RecordWithEvent) error {
		acceptedAt = newest.Record.CreatedAt
		return nil
	})
	if err != nil {
		return err
	}
	if storedCount > recordCount {
		return fmt.Errorf("the database already has %d records, more than -records %d", storedCount, recordCount)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(1) // one batch is written while the next is generated
	for first := storedCount; first < recordCount && ctx.Err() == nil; first += fillBatchSize {
		var batch message.Outbox
		for index := first; index < min(first+fillBatchSize, recordCount); index++ {
			acceptedAt = acceptedAt.Add(recordSpacing)
			appendDeliveredAlert(&batch, index, acceptedAt)
		}
		group.Go(func() error { return db.Write(ctx, batch.Journal) })
	}
	return group.Wait()
}

var (
	alertNames      = []string{"DiskFull", "HighLatency", "CertificateExpiry", "QueueBacklog", "NodeDown", "ReplicationLag"}
	alertSeverities = []string{"info", "warning", "warning", "critical"}
	summaryWords    = slices.Concat(
		strings.Fields("the request rate of service has exceeded its limit for minutes and Größe is falling on primary replica"),
		strings.Fields("磁盘 使用率 超过 阈值 请求 延迟 服务 异常"),
	)
)

// appendDeliveredAlert appends an event of about 250 bytes with varied text, and its successful record.
func appendDeliveredAlert(batch *message.Outbox, index int, acceptedAt time.Time) {
	random := rand.New(rand.NewPCG(uint64(index), 1))
	pick := func(options []string) string { return options[random.IntN(len(options))] }
	name, instance, value := pick(alertNames), fmt.Sprint("db-", random.IntN(500)), random.IntN(1000)
	to := fmt.Sprintf("user%d@example.com", random.IntN(200))
	if index < rareCount {
		instance, value, to = "zanzibar-1", 5000, "rare@example.com"
	}
	words := make([]string, 12)
	for i := range words {
		words[i] = pick(summaryWords)
	}
	summary := strings.Join(words, " ")
	payload := fmt.Appendf(nil, `{"status":"firing","labels":{"alertname":%q,"instance":%q,"severity":%q},"annotations":{"summary":%q},"value":%d,"trace":%q}`,
		name, instance, pick(alertSeverities), summary, value, newRandomText(index, 40))
	event := &message.Event{
		ID: message.NewEventID(acceptedAt), Source: sourceName, Name: "alert", Time: acceptedAt,
		Payload: payload, ContentType: "application/json", FieldsAt: message.Span{End: len(payload)},
	}
	channelID := 1 + random.Int64N(4)
	record := event.NewRecord(1, channelID, to, message.Success, "")
	record.Rule, record.Channel, record.To = "alerts", fmt.Sprint("mail-", channelID), to
	record.Content = message.Content{Format: message.Markdown, Title: name + " on " + instance, Text: summary}
	record.Response = "250 OK"
	record.Attempts = []message.Attempt{{At: acceptedAt, Duration: time.Millisecond, Response: record.Response}}
	batch.AppendEvent(event)
	batch.AppendRecord(record)
}
