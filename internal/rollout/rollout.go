// Package rollout decides when a rollout starts and ends, for the middleware and the proxy alike. It
// does no I/O and reads no clock: every event comes with its time.
package rollout

import (
	"cmp"
	"time"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/model"
)

// Past these caps a linked trace carries on, so that a sampler need not wait for ever and a browser
// can open the trace.
const (
	maxTraceAge   = 5 * time.Minute
	maxTraceSpans = 5000
)

// DefaultSettle is how much quiet ends a rollout that has no work left.
const DefaultSettle = time.Second

// Trace is one root span of a rollout.
type Trace interface {
	ID() string
	// End is given the start of the rollout's first trace, too.
	End(record *model.Rollout, began, end time.Time)
}

// Config is what the rollouts of one recorder share.
type Config struct {
	Settle time.Duration
	// External is true where only calls are seen, and no reconciles.
	External bool
	// Open starts a trace. after is nil, or the one that it carries on.
	Open func(at time.Time, after Trace) Trace
}

// Queue is what the key's controller is doing about it. From outside it is zero.
type Queue struct {
	Running bool
	// ReadyAt is since when the key has waited for a worker, if it does.
	ReadyAt time.Time
	// Delayed is true while a timer or a backoff runs.
	Delayed bool
}

// Rollout is one that is open. A method that reports it over has ended its trace.
type Rollout struct {
	config *Config
	record model.Rollout
	trace  Trace
	// began is the start of the first trace, and start of this one.
	began, start time.Time
	// lastWork is zero while nothing has been done. quietSince is the same, or else the first activity's end.
	lastWork, quietSince time.Time
	spans                int64

	work   Work
	status Status
}

// Start opens a rollout.
func Start(config *Config, controller string, object model.Object, at time.Time) *Rollout {
	r := &Rollout{config: config, trace: config.Open(at, nil), began: at, start: at}
	r.record = model.Rollout{FirstTrace: r.trace.ID(), Controller: controller, Object: &object, External: config.External}
	return r
}

// Trace is the one that further work belongs under.
func (r *Rollout) Trace() Trace { return r.trace }

// FirstTrace names the rollout where it has outgrown its first trace, and is otherwise empty.
func (r *Rollout) FirstTrace() string {
	if r.start.Equal(r.began) {
		return ""
	}
	return r.record.FirstTrace
}

// Began is when the rollout started.
func (r *Rollout) Began() time.Time { return r.began }

// QuietSince is the end of the last work.
func (r *Rollout) QuietSince() time.Time { return r.quietSince }

// Status is what was last observed.
func (r *Rollout) Status() Status { return r.status }

// Identify says whose rollout it is, as that becomes known.
func (r *Rollout) Identify(controller string, object model.Object) {
	object.UID = cmp.Or(object.UID, r.record.Object.UID)
	r.record.Controller, *r.record.Object = cmp.Or(controller, r.record.Controller), object
}

// Observe notes the status of the rollout's own object.
func (r *Rollout) Observe(status Status) {
	if status.Gone || !history.Older(status.Version, r.status.Version) {
		r.status = status
	}
}

// Arrive is called before more work. It reports whether this rollout is over, so that the work starts
// another. edited is true where somebody else has changed the object since.
func (r *Rollout) Arrive(at time.Time, edited bool) (over bool) {
	switch left := r.left(at); {
	case left == "" && (edited || r.settled(at)), edited && r.config.External:
		r.end(left, at)
		return true
	case r.spans >= maxTraceSpans || at.Sub(r.start) >= maxTraceAge:
		r.carryOn(cmp.Or(left, model.LeftQueued), at)
	}
	return false
}

// Reconciled adds a finished reconcile, which restates all that is left to do.
func (r *Rollout) Reconciled(work Work, status Status, end time.Time) (over bool) {
	wasLeft := r.left(end)
	r.work, r.status.Gone = work, false
	r.Observe(status)
	left := r.left(end)
	// The reconcile that finds the work done is the moment of rest, even if it writes nothing.
	r.add(work, work.worked || left != "" || wasLeft != "", end)
	if over = r.lastWork.IsZero() || left == "" && work.FoundGone; over {
		r.end("", end)
	}
	return over
}

// Called adds a call that was seen from outside.
func (r *Rollout) Called(call *model.Call, end time.Time) {
	r.work.counts, r.work.Spans, r.work.worked = model.Counts{}, 1, false
	r.work.AddCall(call, end)
	r.add(r.work, r.work.worked, end)
}

func (r *Rollout) add(work Work, counts bool, end time.Time) {
	r.record.Counts.Add(work.counts)
	r.spans += work.Spans
	if counts {
		r.lastWork = end
	}
	// Writes that store nothing must not hold a rollout open for ever.
	if counts || r.quietSince.IsZero() {
		r.quietSince = end
	}
}

// Tick lets time pass.
func (r *Rollout) Tick(now time.Time, queue Queue) (over bool) {
	switch left := cmp.Or(r.left(now), r.inQueue(queue)); {
	case queue.Running:
	case left == "" && r.settled(now):
		r.end("", now)
		return true
	case left == "" || now.Sub(r.start) < maxTraceAge:
	case r.spans == 0 && queue == Queue{}:
		r.end(left, now) // Nothing came in a whole trace, and nothing is due.
		return true
	default:
		r.record.Queued = !queue.ReadyAt.IsZero()
		r.carryOn(left, now)
	}
	return false
}

// Abandon ends the rollout as it stands, to make room for others.
func (r *Rollout) Abandon(now time.Time) { r.end(r.left(now), now) }

// Stop ends the rollout with its process.
func (r *Rollout) Stop(now time.Time, queue Queue) {
	left := cmp.Or(r.left(now), r.inQueue(queue))
	r.record.Stopped, r.record.Queued = left != "", !queue.ReadyAt.IsZero()
	r.end(left, now)
}

// left says what keeps the rollout open, whatever the queue does.
func (r *Rollout) left(now time.Time) model.Left {
	if r.config.External && (r.status.Gone || r.lastWork.IsZero()) {
		return ""
	}
	if left := r.work.left(now, r.config.External); left != "" {
		return left
	}
	switch s := r.status; {
	case s.Gone || s.Deleting:
	case s.Behind():
		return model.LeftBehind
	case s.NotReady && r.config.External:
		return model.LeftNotReady
	}
	return ""
}

func (r *Rollout) inQueue(queue Queue) model.Left {
	switch {
	case queue.Running:
		return model.LeftRunning
	case !queue.ReadyAt.IsZero() && !r.settled(queue.ReadyAt):
		return model.LeftQueued
	}
	return ""
}

func (r *Rollout) settled(at time.Time) bool {
	settle := r.config.Settle
	if r.config.External && r.status.Ready == "True" {
		settle = min(settle, DefaultSettle) // The long quiet is for owners that do not say when they are done.
	}
	return at.Sub(r.quietSince) > settle
}

// carryOn ends a trace that has reached a cap, and goes on in a linked one.
func (r *Rollout) carryOn(left model.Left, now time.Time) {
	capped := *r
	capped.record.Continued = true
	r.record.Queued = false
	r.record.Counts, r.start, r.spans, r.trace = model.Counts{}, now, 0, r.config.Open(now, r.trace)
	capped.end(left, now)
}

// end ends the trace: unsettled at now if work is left, else at the last work.
func (r *Rollout) end(left model.Left, now time.Time) {
	end := r.quietSince
	switch {
	case left != "":
		r.record.Ending, r.record.Left, end = model.Unsettled, left, now
	case r.lastWork.IsZero():
		r.record.Ending = model.Idle
	case r.status.Gone:
		r.record.Ending = model.Deleted
	default:
		r.record.Ending = model.Converged
	}
	if end.Before(r.start) {
		end = r.start
	}
	r.trace.End(&r.record, r.began, end)
}
