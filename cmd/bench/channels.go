package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/stages/edge"
)

// measureChannels posts one event to each of many DingTalk robots, which have their default rate limit and ordering.
// It does so after a start with unused channels, and again after a restart.
func (b *bench) measureChannels(ctx context.Context, out io.Writer) error {
	server, err := b.startTidings(ctx, workload{modify: func(s *catalogSpec) {
		shardChannels(b.channelCount)(s)
		for i, channel := range s.Channels {
			channel["type"], channel["config"] = "dingtalk", object{"webhook_url": s.sink + "/robot/send?access_token=" + fmt.Sprintf("%064x", i)}
		}
		s.Templates[0]["content"] = "{{.ref}}: {{.side}} {{.symbol}} at {{.price}} {{.note}}"
	}})
	if err != nil {
		return err
	}
	defer removeServer(server)
	l := modifyLoad(newTradeLoad(b.channelCount, 64), func(l *load) { l.shardCount = b.channelCount })
	fmt.Fprintf(out, "\n| %d chat channels, one event each | Start | All delivered (target 5 s) | CPU | Peak MB (target 256) | Warnings |\n|---|--:|--:|--:|--:|--:|\n", b.channelCount)
	for i, name := range []string{"Unused channels", "Used channels"} {
		if err := server.Stop(); err != nil {
			return err
		}
		outputLength, startedAt := len(server.Output()), time.Now()
		if err := server.Restart(ctx); err != nil {
			return err
		}
		readyAt, cpu := time.Now(), server.CPU()
		if b.profileDir != "" {
			go b.saveProfiles(ctx, server, fmt.Sprint("channels-", i+1))
		}
		result, err := b.sink.runLoad(ctx, l, newHTTPPoster(server.URL+edge.Path, sourceKey))
		if err != nil {
			return fmt.Errorf("%w\n%s", err, server.Output())
		}
		if err := waitForRecords(ctx, server, api.Filter{Statuses: []message.Status{message.Success}}, (i+1)*b.channelCount); err != nil {
			return err
		}
		_, peak := server.Memory()
		fmt.Fprintf(out, "| %s | %.1f s | %.1f s | %.1f s | %d | %d |\n", name, readyAt.Sub(startedAt).Seconds(), result.endedAt.Sub(readyAt).Seconds(),
			(server.CPU() - cpu).Seconds(), peak, strings.Count(server.Output()[outputLength:], "WARN"))
	}
	return nil
}
