package alerts

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// tickInterval is how often leadership is checked and alerts expire.
	tickInterval = 250 * time.Millisecond
	// maxTickGap is the longest pause of the process, or step of its clock, that does not count as downtime.
	maxTickGap = 15 * time.Second
	// pruneInterval is how often old resolutions are forgotten.
	pruneInterval = time.Minute
	// maxPostsPerCommit bounds the posts that share one write.
	maxPostsPerCommit = 256
)

var errNoLeader = errors.New("no process with the edge role is tracking alerts")

// Options are the dependencies of a Tracker.
type Options struct {
	Conn     *bus.Conn
	Stream   *bus.Stream // the log of changes
	Election *cluster.Election
	Catalog  *replica.Replica
	Capacity *pipeline.Capacity
	Ingester *pipeline.Ingester
	Log      *slog.Logger
	Now      func() time.Time
	// OnFiring, if set, is called on the leader for each post, refreshes included, with the
	// distinct values of the label alertname among its firing alerts. It must not retain them.
	OnFiring func(source *snapshot.Source, alertNames []string)
}

// Tracker accepts posts of alerts. Every edge process runs one, and passes its posts to the leader. It is safe for concurrent use.
type Tracker struct {
	opts Options
	term atomic.Pointer[term] // nil unless this process is the leader
}

// term is how other goroutines reach the leader's.
type term struct {
	posts           chan *post
	reads           chan *pageRead
	reannouncements chan reannouncement
	done            chan struct{}
}

// post is a request to apply alerts. The leader sets result and err, and then closes done.
type post struct {
	sourceID int64
	alerts   []postedAlert
	result   Result
	err      error
	done     chan struct{}
}

// pageRead is a request for a page. The leader sets page, and then closes done.
type pageRead struct {
	fromSequence uint64
	page         page
	done         chan struct{}
}

// NewTracker returns a tracker, which can lead once [Tracker.Run] is called.
func NewTracker(opts Options) *Tracker { return &Tracker{opts: opts} }

// Run takes part in the election until ctx ends. It does nothing while no source can post alerts.
func (t *Tracker) Run(ctx context.Context) error {
	var snap *snapshot.Snapshot
	hasSource := false
	for ctx.Err() == nil {
		if current := t.opts.Catalog.Snapshot(); current != snap {
			snap, hasSource = current, slices.ContainsFunc(current.Sources(), IsAlertSource)
		}
		if hasSource {
			if err := t.lead(ctx); err != nil && ctx.Err() == nil {
				t.opts.Log.Warn("the alert tracker restarts; firing alerts get a grace period", "error", err)
			}
		}
		retry.Sleep(ctx, tickInterval)
	}
	if hasSource {
		resignCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = t.opts.Election.Resign(resignCtx) // after an error, a peer takes over once this process has exited
	}
	return nil
}

// lead runs one term if this process is elected. Each term begins with a grace period,
// so it ends on any sign that refreshes were missed: an error, a reconnect or a pause.
func (t *Tracker) lead(ctx context.Context) error {
	workCtx, cancel := retry.WithGracePeriod(ctx, bus.RequestTimeout) // lets a write finish at shutdown
	defer cancel()
	var l *leader
	err := t.opts.Conn.Retrier.Do(ctx, "load the firing alerts", func() error {
		isLeader, err := t.opts.Election.TryLead(workCtx)
		if isLeader {
			l, err = loadLeader(workCtx, &t.opts)
		}
		return err
	})
	if err != nil || l == nil {
		return err
	}
	workCtx, cancel = t.opts.Stream.WithResetCancel(workCtx)
	defer cancel()
	current := &term{posts: make(chan *post, maxPostsPerCommit), reads: make(chan *pageRead), reannouncements: make(chan reannouncement), done: make(chan struct{})}
	t.term.Store(current)
	defer close(current.done)
	defer t.term.Store(nil)
	if err := t.serveRequests(workCtx); err != nil {
		return err
	}
	return t.runTerm(ctx, workCtx, l, current)
}

// runTerm returns nil when ctx ends or another process leads. It uses workCtx for I/O.
func (t *Tracker) runTerm(ctx, workCtx context.Context, l *leader, current *term) (err error) {
	ticks, prunes := time.Tick(tickInterval), time.Tick(pruneInterval)
	lastTick := t.opts.Now().Round(0) // the monotonic clock stops while a machine is suspended
	for isLeader := true; isLeader && err == nil; {
		select {
		case <-ctx.Done():
			return l.confirmEvents(workCtx)
		case <-workCtx.Done():
			return nil // a reconnect
		case first := <-current.posts:
			err = current.applyWaitingPosts(workCtx, l, first)
		case read := <-current.reads:
			if read.page, err = l.readPage(workCtx, read.fromSequence); err == nil {
				close(read.done)
			}
		case request := <-current.reannouncements:
			l.table.markUnannounced(request)
		case <-prunes:
			l.table.pruneResolutions(t.opts.Now().UnixMilli())
		case <-ticks:
			if isLeader, err = t.opts.Election.TryLead(workCtx); !isLeader {
				break
			}
			now := t.opts.Now().Round(0)
			if gap := now.Sub(lastTick); gap > maxTickGap {
				return fmt.Errorf("the process was paused or its clock advanced by %s", gap.Round(time.Second))
			}
			lastTick = now
			err = l.runMaintenance(workCtx, now)
		}
	}
	return err
}

func (current *term) applyWaitingPosts(ctx context.Context, l *leader, first *post) error {
	posts := []*post{first}
	for range len(current.posts) {
		posts = append(posts, <-current.posts)
	}
	if err := l.applyPosts(ctx, posts); err != nil {
		return err // the senders see the term end, and try the next one
	}
	for _, p := range posts {
		close(p.done)
	}
	return l.compactLog(ctx)
}

// Post applies the JSON array of alerts in body, and returns once their changes are on disk.
// An error means that they may not be. During a failover it waits for the next leader.
func (t *Tracker) Post(ctx context.Context, source *snapshot.Source, body []byte) (result Result, err error) {
	err = retryWithoutLeader(ctx, func(ctx context.Context) (err error) {
		if current := t.term.Load(); current != nil {
			result, err = t.postLocally(ctx, current, source.ID, body)
		} else {
			result, err = forwardPost(ctx, t.opts.Conn, source.ID, body)
		}
		return err
	})
	return result, err
}

func (t *Tracker) postLocally(ctx context.Context, current *term, sourceID int64, body []byte) (Result, error) {
	p := &post{sourceID: sourceID, done: make(chan struct{})}
	p.alerts, p.result = parsePost(body)
	if len(p.alerts) == 0 {
		return p.result, nil
	}
	if err := submit(ctx, current, current.posts, p, p.done); err != nil {
		return Result{}, err
	}
	t.reportFiring(p)
	return p.result, p.err
}

// submit sends request to the leader's goroutine, and waits until that closes done.
func submit[T any](ctx context.Context, current *term, requests chan<- T, request T, done <-chan struct{}) error {
	for {
		select {
		case requests <- request:
			requests = nil
		case <-done:
			return nil
		case <-current.done:
			return errNoLeader
		case <-ctx.Done():
			return fmt.Errorf("wait for the alert tracker: %w", ctx.Err())
		}
	}
}

func (t *Tracker) reportFiring(p *post) {
	source := t.opts.Catalog.Snapshot().SourceByID(p.sourceID)
	if t.opts.OnFiring == nil || source == nil {
		return
	}
	now := t.opts.Now().UnixMilli()
	var names []string
	for i := range p.alerts {
		if !p.alerts[i].isResolved(now) {
			names = append(names, p.alerts[i].name)
		}
	}
	slices.Sort(names)
	t.opts.OnFiring(source, slices.Compact(names))
}
