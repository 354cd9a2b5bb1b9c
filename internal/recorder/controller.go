package recorder

import (
	"context"
	"math"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/metrics"
	"github.com/reconciletrace/reconciletrace/internal/outcome"
	"github.com/reconciletrace/reconciletrace/internal/queuestate"
	"github.com/reconciletrace/reconciletrace/internal/rollout"
	"github.com/reconciletrace/reconciletrace/model"
)

const (
	// foldFiltered is how long an object's filtered events are gathered into one span. It also gives
	// our own write's response the time to explain its event.
	foldFiltered = time.Second
	// filteredPerSweep keeps the number of such spans from growing with the cluster's churn.
	filteredPerSweep = 1
)

// Controller records one controller's reconciles and rollouts.
type Controller struct {
	// Queue is told of the controller's watches. Its other reports go through the methods here.
	Queue *queuestate.Queue

	rec  *Recorder
	name string

	mu   sync.Mutex
	open map[queuestate.Key]*openKey
	// starving spaces the reports of the key that has waited longest.
	starving queuestate.Alarm
}

// openKey is a key that is running, or has a rollout or a span open.
type openKey struct {
	rollout *rollout.Rollout
	running *Reconcile
	// retrying is the last reconcile, whose span waits to learn its backoff.
	retrying *Reconcile
	// feed holds the key's own object, where that was read from the cache.
	feed *history.Feed
}

// Controller starts recording a controller.
func (r *Recorder) Controller(name string) *Controller {
	metrics.AddController(name)
	c := &Controller{Queue: queuestate.New(), rec: r, name: name, open: map[queuestate.Key]*openKey{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.controllers = append(r.controllers, c)
	return c
}

// Handled is called when an event's handler has returned.
func (c *Controller) Handled(event *queuestate.Event) {
	defer c.rec.Guard()
	c.Queue.Handled(event, time.Now())
	c.rec.Wake()
}

// Enqueued is called just before key is added to the queue. event is nil where no informer caused it.
func (c *Controller) Enqueued(key queuestate.Key, event *queuestate.Event, after time.Duration, rateLimited bool) {
	defer c.rec.Guard()
	c.Queue.Add(key, event, after, rateLimited, time.Now())
	c.rec.Wake()
}

// Backoff is called with the rate limiter's answer for key.
func (c *Controller) Backoff(key queuestate.Key, wait time.Duration) {
	defer c.rec.Guard()
	c.Queue.Backoff(key, wait)
	c.mu.Lock()
	defer c.mu.Unlock()
	if open := c.open[key]; open != nil {
		open.endRetrying(wait)
	}
}

func (o *openKey) endRetrying(wait time.Duration) {
	if r := o.retrying; r != nil {
		o.retrying, r.record.Next = nil, wait
		r.endSpan()
	}
}

// admit starts a reconcile's span in its key's rollout, opening one if need be.
func (c *Controller) admit(ctx context.Context, r *Reconcile) {
	c.mu.Lock()
	defer c.mu.Unlock()
	open := c.open[r.key]
	if open == nil {
		open = &openKey{}
		c.open[r.key] = open
	}
	open.endRetrying(0)
	if open.rollout == nil || open.rollout.Arrive(r.wake.ReadyAt, c.editedByOther(open, r)) {
		open.rollout = nil // In case the next line panics.
		open.rollout = rollout.Start(&c.rec.rollouts, c.name, r.object, r.wake.ReadyAt)
	}
	r.record.FirstTrace = open.rollout.FirstTrace()
	r.span = c.rec.start(trace.ContextWithSpan(ctx, rootSpan(open.rollout)), r.record.SpanName(), r.start)
	open.running = r
}

// editedByOther reports whether the starting reconcile will find a new task in its object.
func (c *Controller) editedByOther(open *openKey, r *Reconcile) bool {
	seen := open.rollout.Status()
	// The cache is asked as well, since it can show an edit before the edit's event is handled.
	if open.feed != nil {
		if now := open.feed.Current(r.key.NamespacedName); now.Known() && now.Object.GetGeneration() > seen.Generation {
			return true
		}
	}
	if !history.Older(seen.Version, r.wake.Edit.Version) {
		return false
	}
	write := c.rec.judge.Log.Author(r.wake.Edit, false)
	return write == nil || write.Controller != c.name
}

// dismiss adds a finished reconcile to its rollout.
func (c *Controller) dismiss(r *Reconcile) {
	c.mu.Lock()
	defer c.mu.Unlock()
	open := c.open[r.key]
	open.running, open.feed = nil, r.feed
	if r.record.Retries() && c.Queue.Attached() {
		open.retrying = r
	} else {
		r.endSpan()
	}
	if open.rollout != nil { // It is nil for a reconcile that outlived Close.
		if open.rollout.Identify(c.name, r.object); open.rollout.Reconciled(r.work, r.status, r.end) {
			open.rollout = nil
		}
	}
	c.release(r.key, open)
}

func (c *Controller) release(key queuestate.Key, open *openKey) {
	if open.rollout == nil && open.running == nil && open.retrying == nil {
		delete(c.open, key)
	}
}

// sweep reports whether anything is left to watch over.
func (c *Controller) sweep(now time.Time, tidy bool) bool {
	moreFiltered := c.reportFiltered(now.Add(-foldFiltered), filteredPerSweep)
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, open := range c.open {
		if open.running != nil {
			c.reportRunning(open.running, now, false)
			continue
		}
		if open.retrying != nil && now.Sub(open.retrying.end) > sweepEvery {
			open.endRetrying(0)
		}
		if open.rollout != nil && open.rollout.Tick(now, c.Queue.Outlook(key)) {
			open.rollout = nil
		}
		c.release(key, open)
	}
	if tidy {
		c.reportQueued(now, false)
	}
	return moreFiltered || len(c.open) > 0 || c.Queue.Ready() > 0
}

func (c *Controller) close(now time.Time) {
	c.reportFiltered(now, math.MaxInt)
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, open := range c.open {
		if open.running != nil {
			c.emitRunning(open.running, now, true) // The span is all that will be left of it.
		}
		if open.endRetrying(0); open.rollout != nil {
			open.rollout.Stop(now, c.Queue.Outlook(key))
			open.rollout = nil
		}
	}
	c.setStalled(0, 0)
}

// reportFiltered records up to limit of other writers' events that queued nothing.
func (c *Controller) reportFiltered(cutoff time.Time, limit int) (more bool) {
	for limit > 0 {
		var e *queuestate.Filtered
		if e, more = c.Queue.TakeFiltered(cutoff); e == nil {
			break
		}
		record := model.Filtered{Controller: c.name, Object: new(e.Object()), Why: e.Why, Version: e.New.GetResourceVersion(), Count: e.Count}
		if c.rec.judge.Log.Author(outcome.VersionID{UID: record.Object.UID, Version: record.Version}, e.Why == model.Removed) != nil {
			continue
		}
		if e.Old != nil {
			record.Changes = c.rec.judge.Between(record.Object.Kind, history.Version{Object: e.Old}, history.Version{Object: e.New})
		}
		c.rec.emit(context.Background(), &record, e.At, e.At, "")
		limit--
	}
	return more
}
