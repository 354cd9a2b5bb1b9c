package recorder

import (
	"context"
	"time"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/metrics"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// inFlight is the call or action that a reconcile is in.
type inFlight struct {
	verb, noun, site string
	// read is set for a read, which may be waiting for an informer.
	read *Read
}

// describe also says why the informer, if a read waits for one, has not synced.
func (f inFlight) describe(versions *history.History) (what, cause string) {
	if f.verb == "" {
		return "", ""
	}
	what = f.verb + " " + f.noun
	if f.read == nil {
		return what, ""
	}
	feed := versions.Exact(f.read.GVK, f.read.GoType)
	if feed == nil || f.read.Live.Load() {
		return what, ""
	}
	if reason := feed.Failure.Load(); reason != nil {
		cause = *reason
	}
	return "cached " + what, cause
}

func (p *Pass) whereabouts() (object schema.Object, flight inFlight) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.record.Object, p.inFlight
}

// Stopping reports what is stuck, before the shutdown's cancellation frees it. A short run may end
// before StallAfter, so less patience applies.
func (r *Recorder) Stopping() {
	if r == nil {
		return
	}
	defer r.Guard()
	for _, controller := range r.allControllers() {
		controller.stopping(time.Now(), r.StallAfter*2/5)
	}
}

func (c *Controller) stopping(now time.Time, after time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, state := range c.open {
		if pass := state.running; pass != nil {
			atLatest := after
			_, flight := pass.whereabouts()
			if _, cause := flight.describe(c.rec.History); cause != "" {
				atLatest = 0
			}
			c.reportRunning(pass, now, atLatest)
		}
	}
	c.starved = 0
	c.reportQueued(now, after, 0)
}

// reportRunning reports whether pass is overdue, and says so in a span each time its age doubles.
// It says so regardless once the age is atLatest.
func (c *Controller) reportRunning(pass *Pass, now time.Time, atLatest time.Duration) bool {
	age := now.Sub(pass.start)
	if age >= min(pass.reportAt, atLatest) {
		pass.reportAt = 2 * age
		object, flight := pass.whereabouts()
		stall := schema.Stall{Controller: c.name, Object: object, Seq: pass.record.Seq, Site: flight.site, Waiting: int64(c.ready)}
		stall.In, stall.Cause = flight.describe(c.rec.History)
		c.rec.emit(under(pass.span.SpanContext()), &stall, pass.start, now, "stalled")
	}
	return age >= c.rec.StallAfter
}

// reportQueued reports the key that has waited longest for a worker, if it is overdue.
func (c *Controller) reportQueued(now time.Time, after time.Duration, overdueRunning int) {
	var oldest *keyState
	var oldestSince time.Time
	overdue := 0
	if c.ready > 0 || len(c.open) > 0 {
		for _, state := range c.keys {
			since := state.waitingSince()
			if state.running != nil || since.IsZero() || now.Sub(since) < after {
				continue
			}
			overdue++
			if oldest == nil || since.Before(oldestSince) {
				oldest, oldestSince = state, since
			}
		}
	}
	var holders []schema.Holder
	if oldest != nil {
		holders = c.holders(now)
	}
	// With no worker busy, the controller is warming up or is not the leader.
	if len(holders) == 0 {
		c.setStalled(overdueRunning, 0)
		if oldest == nil {
			c.starved = 0
		}
		return
	}
	c.setStalled(overdueRunning, overdue)
	if wait := now.Sub(oldestSince); wait >= c.starved {
		c.starved = 2 * wait
		c.rec.emit(context.Background(), &schema.Stall{
			Controller: c.name, Object: c.object(oldest.key), Queued: true,
			Waiting: int64(max(c.ready, overdue)), Holders: holders, Finished: c.finished - oldest.finishedBefore,
		}, oldestSince, now, "stalled")
	}
}

// waitingSince is when a worker could first have taken the key, zero if nothing asks for that.
func (s *keyState) waitingSince() (since time.Time) {
	switch {
	case s.isReady():
		since = s.readyAt
	case s.delay.why != "":
		since = s.delay.due
	default:
		return since
	}
	if since.Before(s.lastEnd) {
		return s.lastEnd
	}
	return since
}

func (c *Controller) holders(now time.Time) (holders []schema.Holder) {
	for _, state := range c.open {
		if pass := state.running; pass != nil {
			object, flight := pass.whereabouts()
			in, _ := flight.describe(c.rec.History)
			holders = appendNote(holders, schema.Holder{Object: object, For: now.Sub(pass.start), In: in})
		}
	}
	return holders
}

func (c *Controller) setStalled(running, queued int) {
	metrics.Stalled.WithLabelValues(c.name, "running").Set(float64(running))
	metrics.Stalled.WithLabelValues(c.name, "queued").Set(float64(queued))
}
