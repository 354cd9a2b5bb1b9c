package recorder

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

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
}

// join puts a starting reconcile into its key's convergence, opening one if need be.
func (c *Controller) join(state *keyState, pass *Pass, readyAt time.Time) {
	if open := state.current; open != nil {
		quiet := readyAt.Sub(open.lastWork) > c.rec.SettleAfter
		switch {
		case open.left == "" && (quiet || c.editedByOther(pass.wakeUp.edit)):
			c.endConvergence(state, "", readyAt)
		case open.spans >= maxTraceSpans || readyAt.Sub(open.start) >= maxTraceAge:
			c.continueConvergence(state, readyAt)
		}
	}
	if state.current == nil {
		span := c.rec.start(context.Background(), "converge", readyAt)
		record := schema.Convergence{Controller: c.name, Object: c.object(state.key), ID: span.SpanContext().TraceID().String()}
		state.current = &convergence{record: record, span: span, began: readyAt, start: readyAt}
	}
}

func (c *Controller) editedByOther(edit ownVersion) bool {
	if edit.uid == "" {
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
	case left != "" && now.Sub(open.start) >= maxTraceAge:
		c.continueConvergence(state, now)
	}
}

func (c *Controller) continueConvergence(state *keyState, now time.Time) {
	open := state.current
	next := *open
	next.record = schema.Convergence{ID: open.record.ID, Controller: c.name, Object: open.record.Object}
	next.start, next.spans = now, 0
	next.span = c.rec.start(context.Background(), "converge", now, trace.WithLinks(trace.Link{SpanContext: open.span.SpanContext()}))

	left := open.left
	if left == "" {
		left = leftQueued
	}
	open.record.Continued = true
	c.endConvergence(state, left, now)
	state.current = &next
}

// endConvergence ends the root span: unsettled at now if work is left, else at the last work.
func (c *Controller) endConvergence(state *keyState, left string, now time.Time) {
	open := state.current
	state.current = nil
	end, failure := open.lastWork, ""
	switch {
	case left != "":
		open.record.Ending, open.record.Left = schema.Unsettled, left
		end, failure = now, string(schema.Unsettled)
	case open.lastWork.IsZero():
		open.record.Ending, end = schema.Idle, now
	case open.gone:
		open.record.Ending = schema.Deleted
	default:
		open.record.Ending = schema.Converged
	}
	if open.record.Ending != schema.Idle {
		metrics.Convergence.WithLabelValues(c.name, string(open.record.Ending)).Observe(end.Sub(open.began).Seconds())
	}
	if end.Before(open.start) {
		end = open.start
	}
	open.span.SetName(open.record.SpanName())
	c.rec.describe(open.span, &open.record, failure)
	open.span.End(trace.WithTimestamp(end))
}
