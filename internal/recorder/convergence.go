package recorder

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/metrics"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// Past these caps a linked trace carries on, so that a sampler need not wait for ever and a browser
// can open the trace.
const (
	maxTraceAge   = 5 * time.Minute
	maxTraceSpans = 5000
)

// What keeps a convergence open.
const (
	leftFailedReconcile = "failed reconcile"
	leftBackoff         = "backoff"
	leftFailedWrite     = "failed write"
	leftPending         = "pending item"
	leftBehind          = "status behind generation"
	leftQueued          = "queued"
	leftRunning         = "running"
)

// convergence is an open root span.
type convergence struct {
	record schema.Convergence
	span   trace.Span
	// began is the start of the first trace, and start of this one.
	began, start time.Time
	// lastWork is zero while nothing has been done.
	lastWork time.Time
	// left is the work that the latest reconcile left.
	left  string
	gone  bool
	spans int64
	// seen is the key's own object as the reconciles last knew it.
	seen primary
}

// primary is the object that a key names.
type primary struct {
	schema.State
	version string
	// feed holds it, where it was read from the cache.
	feed *history.Feed
}

// join puts a starting reconcile into its key's convergence, opening one if need be.
func (c *Controller) join(state *keyState, pass *Pass, readyAt time.Time) {
	if open := state.current; open != nil {
		quiet := readyAt.Sub(open.lastWork) > c.rec.SettleAfter
		switch {
		case open.left == "" && (quiet || c.editedByOther(state, pass.wakeUp.edit)):
			c.endConvergence(state, "", readyAt)
		case open.spans >= maxTraceSpans || readyAt.Sub(open.start) >= maxTraceAge:
			c.continueConvergence(state, readyAt)
		}
	}
	if state.current == nil {
		state.current = new(c.rec.openConvergence(schema.Convergence{Controller: c.name, Object: c.object(state.key)}, readyAt))
	}
}

// editedByOther reports whether the starting reconcile will find a new task in its object.
func (c *Controller) editedByOther(state *keyState, edit ownVersion) bool {
	seen := state.current.seen
	// The cache is asked as well, since it can show an edit before the edit's event is handled.
	if seen.feed != nil {
		if now := seen.feed.Current(state.key.NamespacedName); now.Known() && now.Object.GetGeneration() > seen.Generation {
			return true
		}
	}
	if !history.Older(seen.version, edit.version) {
		return false
	}
	write := c.rec.ledger.author(edit, false)
	return write == nil || write.controller != c.name
}

// absorb adds a finished reconcile to its convergence, and ends one that has nothing to wait for.
func (c *Controller) absorb(state *keyState, pass *Pass) {
	open := state.current
	open.record.Object.Group, open.record.Object.Kind = pass.record.Object.Group, pass.record.Object.Kind
	if uid := pass.record.Object.UID; uid != "" {
		open.record.Object.UID = uid
	}
	open.record.Reconciles++
	open.record.Actions += pass.actions
	open.record.Writes += pass.writes
	open.record.Conflicts += pass.conflicts
	open.spans += 1 + pass.record.Children
	open.gone = pass.gone
	if !history.Older(pass.latest.version, open.seen.version) {
		open.seen = pass.latest
	}

	left := pass.workLeft()
	// The reconcile that finds the work done is the moment of rest, even if it writes nothing.
	if pass.worked || left != "" || open.left != "" {
		open.lastWork = pass.end
	}
	open.left = left
	if open.lastWork.IsZero() || left == "" && pass.record.Gone {
		c.endConvergence(state, "", pass.end)
	}
}

// workLeft says what keeps the key's convergence open, apart from the quiet period.
func (c *Controller) workLeft(state *keyState) string {
	switch open := state.current; {
	case open.left != "":
		return open.left
	case state.running != nil:
		return leftRunning
	case state.isReady() && state.readyAt.Sub(open.lastWork) <= c.rec.SettleAfter:
		return leftQueued
	}
	return ""
}

func (c *Controller) closeIfOver(state *keyState, now time.Time) {
	open := state.current
	if open == nil {
		return
	}
	switch left := c.workLeft(state); {
	case left == "" && now.Sub(open.lastWork) > c.rec.SettleAfter:
		c.endConvergence(state, "", now)
	case left == "" || now.Sub(open.start) < maxTraceAge:
	case open.record.Reconciles == 0 && !state.isReady() && state.delay.why == "":
		c.endConvergence(state, left, now) // Nothing came in a whole trace, and nothing is due.
	default:
		c.continueConvergence(state, now)
	}
}

func (c *Controller) continueConvergence(state *keyState, now time.Time) {
	state.current.carryOn(c.rec, c.name, cmp.Or(state.current.left, leftQueued), now)
}

func (c *Controller) endConvergence(state *keyState, left string, now time.Time) {
	open := state.current
	state.current = nil
	open.end(c.rec, c.name, left, now)
}

func (r *Recorder) openConvergence(record schema.Convergence, at time.Time) convergence {
	span := r.start(context.Background(), "converge", at)
	record.ID = span.SpanContext().TraceID().String()
	return convergence{record: record, span: span, began: at, start: at}
}

// carryOn ends a trace that has reached a cap, and goes on in a linked one.
func (c *convergence) carryOn(rec *Recorder, label, left string, now time.Time) {
	capped := *c
	c.record.Reconciles, c.record.Actions, c.record.Writes, c.record.Conflicts = 0, 0, 0, 0
	c.start, c.spans = now, 0
	c.span = rec.start(context.Background(), "converge", now, trace.WithLinks(trace.Link{SpanContext: capped.span.SpanContext()}))
	capped.record.Continued = true
	capped.end(rec, label, left, now)
}

// end ends the root span: unsettled at now if work is left, else at the last work. label names the
// controller in metrics.
func (c *convergence) end(rec *Recorder, label, left string, now time.Time) {
	end, failure := c.lastWork, ""
	switch {
	case left != "":
		c.record.Ending, c.record.Left = schema.Unsettled, left
		end, failure = now, string(schema.Unsettled)
	case c.lastWork.IsZero():
		c.record.Ending, end = schema.Idle, now
	case c.gone:
		c.record.Ending = schema.Deleted
	default:
		c.record.Ending = schema.Converged
	}
	if c.record.Ending != schema.Idle {
		metrics.Convergence.WithLabelValues(label, string(c.record.Ending)).Observe(end.Sub(c.began).Seconds())
	}
	if end.Before(c.start) {
		end = c.start
	}
	c.span.SetName(c.record.SpanName())
	rec.describe(c.span, &c.record, failure)
	c.span.End(trace.WithTimestamp(end))
}
