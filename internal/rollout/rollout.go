// Package rollout decides when a rollout starts and ends, for the middleware and the proxy alike. It
// does no I/O and reads no clock: every event comes with its time.
package rollout

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/model"
)

// Rollout is one that is open. A method that reports it over has ended its trace.
type Rollout struct {
	config *Config
	record model.Rollout
	trace  Trace
	// began is the start of the first trace, and start of this one.
	began, start time.Time
	// lastWork is the end of the operator's last work, and reconciled that of its last reconcile.
	lastWork, reconciled time.Time
	// quietSince is when the rollout was last unfinished or at work, or else the first activity's end.
	quietSince time.Time
	// busy is false while nothing has been done or been unfinished.
	busy  bool
	spans int64

	work   Work
	family family
	// child is the first that holds the rollout open, as of the last look.
	child *node
	watch watch
}

// Start opens a rollout.
func Start(config *Config, controller string, object model.Object, at time.Time) *Rollout {
	r := &Rollout{config: config, trace: config.Open(at, nil), began: at, start: at, watch: watch{movedAt: at}}
	r.record = model.Rollout{FirstTrace: r.trace.ID(), Controller: controller, Object: &object, External: config.External}
	r.family = family{config: config, object: &object}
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

// Own is its object as it was last observed.
func (r *Rollout) Own() Own { return r.family.own }

// Identify says whose rollout it is, as that becomes known.
func (r *Rollout) Identify(controller string, object model.Object) {
	object.UID = cmp.Or(object.UID, r.record.Object.UID)
	r.record.Controller, *r.record.Object = cmp.Or(controller, r.record.Controller), object
}

// Edit is what somebody else has done to the object since the rollout saw it.
type Edit int

// The edits. A Change is one to a kind that has no generation.
const (
	NoEdit Edit = iota
	Change
	NewGeneration
)

// Arrive is called before more work. It reports whether this rollout is over, so that the work starts another.
func (r *Rollout) Arrive(at time.Time, edit Edit) (over bool) {
	if edit != NoEdit {
		r.look(at)
	}
	switch left := r.Left(at); {
	case left == "" && (edit != NoEdit || r.settled(at)):
		r.end("", at, Queue{})
		return true
	case edit == NewGeneration:
		r.record.Ending = model.Superseded
		r.end(left, at, Queue{})
		return true
	case r.outgrown(at, left):
		r.carryOn(cmp.Or(left, model.LeftQueued), at, Queue{ReadyAt: at})
	}
	return false
}

// Reconciled adds a finished reconcile, which restates all that is left to do.
func (r *Rollout) Reconciled(work Work, own Own, reads iter.Seq[Seen], end time.Time) (over bool) {
	wasLeft, fresh := r.Left(end), !r.busy
	r.work, r.reconciled, r.family.own.Gone = work, end, false
	r.family.observe(own)
	r.family.polls = work.result != model.Done && work.result != model.Terminal
	r.family.addWritten(&r.work, end)
	r.family.setRead(reads, &r.work)
	r.findChild(end)
	left := r.Left(end)
	// The reconcile that finds the work done is the moment of rest, even if it writes nothing.
	r.add(work.worked || r.work.left(end, false) != "", left != "" || wasLeft != "", wasLeft, end)
	switch {
	case fresh && r.lastWork.IsZero() && left != "" && r.failed(Queue{}): // It had failed before.
		r.record.Ending = model.Idle
		r.end(left, end, Queue{})
	case !r.busy || left == "" && work.FoundGone:
		r.end("", end, Queue{})
	default:
		return false
	}
	return true
}

// Awaits gives an object that is on its way to being ready and that the last reconcile saw, or nil.
func (r *Rollout) Awaits() *model.Object {
	if r.child != nil {
		return new(r.child.Object)
	}
	for _, n := range r.family.read {
		if n.Condition != "" {
			return new(n.Object)
		}
	}
	return nil
}

// Called adds a call that was seen from outside. response is its object as it was stored, or nil, and own
// is not nil where the call shows the rollout's object.
func (r *Rollout) Called(call *model.Call, response client.Object, own *Own, end time.Time) {
	wasLeft := r.Left(end)
	r.work.counts, r.work.Spans, r.work.worked, r.work.moved = model.Counts{}, 1, false, false
	r.work.AddCall(call, response, end)
	if call.IsWrite() {
		r.family.engaged = r.family.engaged || call.Subresource == "status" || call.Verb == model.Create || len(r.work.written) > 0
		r.family.addWritten(&r.work, end)
		if own != nil {
			r.family.observe(*own)
			r.family.written = slices.DeleteFunc(r.family.written, func(child) bool { return own.Gone })
		}
		if own != nil || r.child == nil {
			r.findChild(end)
		}
	}
	r.add(r.work.worked, wasLeft != "" && r.Left(end) == "", wasLeft, end)
}

// Found starts from an object that was unfinished before any work was seen.
func (r *Rollout) Found(own Own, at time.Time) {
	r.family.observe(own)
	r.add(false, true, "", at)
}

func (r *Rollout) add(worked, unfinished bool, wasLeft model.Left, end time.Time) {
	r.record.Counts.Add(r.work.counts)
	r.spans += r.work.Spans
	if worked {
		r.lastWork = end
	}
	if r.work.moved {
		r.watch.movedAt = end
	}
	if wasLeft == "" {
		r.watch.waitSince, r.watch.chain = end, nil
	} else if r.Left(end) == "" {
		r.endWait(end)
		r.watch.chain = nil
	}
	// Writes that store nothing must not hold a rollout open for ever.
	if r.busy = r.busy || worked || unfinished; worked || unfinished || r.quietSince.IsZero() {
		r.quietSince = end
	}
}

func (r *Rollout) findChild(now time.Time) {
	if r.child = nil; len(r.family.written) > 0 || r.family.childrenCount() {
		if children := r.family.unfinishedChildren(now, false); len(children) > 0 {
			r.child = new(children[0])
		}
	}
}

// look asks the Cluster how the object and its children fare.
func (r *Rollout) look(now time.Time) {
	wasLeft := r.Left(now)
	r.family.refreshOwn()
	r.findChild(now)
	if left := r.Left(now); left != "" && wasLeft == "" {
		r.busy, r.watch.waitSince = true, r.quietSince
	} else if left == "" && wasLeft != "" {
		r.endWait(now)
		r.quietSince, r.watch.chain = now, nil
	}
}

// Due reports whether a Tick would do anything.
func (r *Rollout) Due(now time.Time) bool {
	return r.Left(now) == "" || now.Sub(r.watch.looked) >= min(maxLook, now.Sub(r.began)/lookShare) && r.config.looks > 0
}

// Tick lets time pass.
func (r *Rollout) Tick(now time.Time, queue Queue) (over bool) {
	if queue.Running {
		return false
	}
	left := r.Left(now)
	if left != "" || r.settled(now) || len(r.family.written) > 0 {
		r.look(now)
		if left = r.Left(now); left != "" {
			r.config.looks--
			r.survey(now)
			r.report(left, now, queue)
		}
	}
	switch left = cmp.Or(left, r.inQueue(queue)); {
	case left == "" && r.settled(now):
		r.end("", now, queue)
	case left == "":
		return false
	case r.failed(queue) && queue.ReadyAt.IsZero() && now.Sub(r.quietSince) > DefaultSettle:
		r.end(left, now, queue)
	case r.outgrown(now, left):
		r.carryOn(left, now, queue)
		return false
	default:
		return false
	}
	return true
}

// Present tells how the rollout stands now.
func (r *Rollout) Present(now time.Time, queue Queue) *model.Report {
	if !queue.Running {
		r.look(now)
	}
	left := cmp.Or(r.Left(now), r.inQueue(queue))
	if left != "" && !queue.Running {
		r.survey(now)
	}
	return r.newReport(left, r.standing(now, queue), now)
}

// Abandon ends the rollout as it stands, to make room for others.
func (r *Rollout) Abandon(now time.Time, queue Queue) {
	r.look(now)
	r.end(r.Left(now), now, queue)
}

// Stop ends the rollout with its process.
func (r *Rollout) Stop(now time.Time, queue Queue) {
	r.look(now)
	left := cmp.Or(r.Left(now), r.inQueue(queue))
	r.record.Stopped = left != ""
	r.end(left, now, queue)
}

// Left says what keeps the rollout open, whatever the queue does.
func (r *Rollout) Left(now time.Time) model.Left {
	own := &r.family.own
	if r.config.External && own.Gone {
		return ""
	}
	switch left := r.work.left(now, r.config.External); {
	case left != "":
		return left
	case !r.family.ownCounts():
	case own.Deleting:
		return model.LeftDeleting
	case own.Behind:
		return model.LeftBehind
	default:
		return model.LeftNotReady
	}
	if r.child != nil && !own.Gone {
		return model.LeftChild
	}
	return ""
}

// Gist is Left, or "blocked" where the chain shows a failure, or "no progress" after a long standstill.
func (r *Rollout) Gist(now time.Time) model.Left {
	left, running := r.Left(now), slices.ContainsFunc(r.watch.chain, func(l model.Link) bool { return l.Condition == model.Running })
	switch {
	case left == model.LeftFailedReconcile:
	case !r.watch.failingSince.IsZero():
		return "blocked"
	case now.Sub(r.watch.movedAt) >= patience && !running && r.family.own.Condition != model.Running:
		return "no progress"
	}
	return left
}

// failed reports whether the rollout cannot finish. An operator that is still at it may replace a child that failed.
func (r *Rollout) failed(queue Queue) bool {
	if r.family.ownCounts() {
		return r.work.result == model.Terminal || r.family.own.Condition == model.Broken
	}
	return r.work.result == model.Terminal || r.child != nil && r.child.Condition == model.Broken && queue.Delay != model.NextRetry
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
	if own := &r.family.own; r.config.External && own.Ours && !own.Silent && own.Version != "" {
		settle = min(settle, DefaultSettle) // The long quiet is for owners that do not say when they are done.
	}
	return at.Sub(r.quietSince) > settle
}
