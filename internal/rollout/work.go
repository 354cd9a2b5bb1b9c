package rollout

import (
	"slices"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/readiness"
	"github.com/reconciletrace/reconciletrace/model"
)

const (
	// maxUnwritten bounds the objects that are remembered as left, and maxWritten those that are followed.
	maxUnwritten = 1000
	maxWritten   = 64
	// conflictRetry is how soon a lost write is retried if it is still wanted.
	conflictRetry = 2 * time.Second
)

// Work is what one reconcile did, and what it left to do.
type Work struct {
	Seq int64
	// Spans counts those that it added to the trace.
	Spans int64
	// FoundGone is true where its object was not there to begin with.
	FoundGone bool
	// Interrupted is true where a shutdown cut it short, so that its result says nothing.
	Interrupted bool
	// Error is as it was recorded.
	Error string

	counts model.Counts
	result model.Result
	next   time.Duration
	// worked is true where it tried to change something, and moved where it changed more than a clock.
	worked, moved bool
	// unwritten are the objects with a failed write, or a pending item, and no write since.
	unwritten map[model.Object]unwritten
	// refusal is the last write that failed other than by a conflict, while it is among those.
	refusal refusal
	written []Seen
	// existing is the last object that a Create found to be there already.
	existing model.Object
}

// Seen is an object as a reconcile read or wrote it. Version is nil where it was not found, or was deleted.
type Seen struct {
	model.Object
	Version client.Object
	// Listed is true where it came in a List.
	Listed bool
}

type unwritten struct {
	left model.Left
	// expires is set for a conflict.
	expires time.Time
}

type refusal struct {
	object        model.Object
	owner, reason string
	times         int
}

// Did reports whether the reconcile tried to change anything.
func (w *Work) Did() bool { return w.counts.Writes+w.counts.Actions > 0 }

// AddCall adds a call that ended at the given time. response is its object as it was stored, or nil.
func (w *Work) AddCall(call *model.Call, response client.Object, end time.Time) {
	if !call.IsWrite() || call.DryRun {
		return
	}
	w.counts.AddCall(call)
	w.worked = w.worked || call.Troubled() || call.Outcome == model.Applied || call.Outcome == model.Discarded
	switch {
	case call.Object.Kind == "Event":
	case call.Harmless() && call.Verb == model.Create:
		w.existing = call.Object.Named()
		delete(w.unwritten, w.existing)
	case call.Outcome == model.Conflict && call.LostVersion():
		w.leave(call.Object, unwritten{model.LeftFailedWrite, end.Add(conflictRetry)})
	case call.Troubled() && (call.Notes.Failure.Reason != "NotFound" || call.Verb == model.Create): // What is gone needs no write.
		w.leave(call.Object, unwritten{left: model.LeftFailedWrite})
		if call.Notes.Failure.Reason != "Canceled" { // Nobody refused that.
			w.refuse(call)
		}
	case call.Outcome != model.Discarded:
		delete(w.unwritten, call.Object.Named())
		if call.Verb == model.Create { // One that failed had no name yet if the server was to generate it.
			delete(w.unwritten, model.Object{Group: call.Object.Group, Kind: call.Object.Kind, Namespace: call.Object.Namespace})
		}
	}
	if call.Landed() {
		w.land(call, response)
	}
}

func (w *Work) refuse(call *model.Call) {
	next := refusal{object: call.Object.Named(), owner: call.Owner, reason: call.Verb + " failed: " + call.Notes.Failure.String(), times: 1}
	if _, stands := w.unwritten[w.refusal.object]; stands && w.refusal.object == next.object {
		next.times += w.refusal.times
	}
	w.refusal = next
}

func (w *Work) land(call *model.Call, response client.Object) {
	effect := call.Effect()
	w.moved = w.moved || len(effect) == 0 || !effect.OnlyClocks()
	// A new label, or a new status, starts nothing that there is to wait for.
	starts := call.Subresource != "status" && (len(effect) == 0 || !effect.AllUnder("metadata"))
	if call.Verb == model.Delete || call.Subresource == "eviction" {
		response = nil
	} else if response == nil || !starts || !readiness.Judge(nil).Knows(kschema.GroupKind{Group: call.Object.Group, Kind: call.Object.Kind}) {
		return
	}
	w.written = slices.DeleteFunc(w.written, func(s Seen) bool { return s.SameName(call.Object) })
	if len(w.written) < maxWritten && call.Object.Name != "" {
		w.written = append(w.written, Seen{Object: *call.Object, Version: response})
	}
}

// AddAction adds a side effect outside the API server.
func (w *Work) AddAction() { w.counts.Actions, w.worked = w.counts.Actions+1, true }

// AddPending adds an item that a write to object is to settle.
func (w *Work) AddPending(object *model.Object) { w.leave(object, unwritten{left: model.LeftPending}) }

// Return adds what the reconcile returned, with its RequeueAfter.
func (w *Work) Return(result model.Result, next time.Duration) {
	w.counts.Reconciles, w.result, w.next = 1, result, next
}

func (w *Work) leave(object *model.Object, why unwritten) {
	if w.unwritten == nil {
		w.unwritten = map[model.Object]unwritten{}
	}
	if len(w.unwritten) < maxUnwritten {
		w.unwritten[object.Named()] = why
	}
}

// left says what is visibly left to do. From outside no later reconcile shows that a lost write is
// no longer wanted, so there it expires.
func (w *Work) left(now time.Time, external bool) (left model.Left) {
	if w.Interrupted {
		return model.LeftRunning
	}
	switch w.result {
	case model.Failed, model.Terminal, model.Panicked:
		return model.LeftFailedReconcile
	case model.Requeue:
		return model.LeftBackoff
	}
	for _, why := range w.unwritten {
		if expired := external && !why.expires.IsZero() && now.After(why.expires); !expired && left != model.LeftFailedWrite {
			left = why.left
		}
	}
	return left
}

// refused gives the link for a write that still stands refused. It is a failure where it is retried in vain.
func (w *Work) refused() (_ model.Link, found bool) {
	if _, stands := w.unwritten[w.refusal.object]; !stands || w.refusal.times == 0 {
		return model.Link{}, false
	}
	link := model.Link{Object: new(w.refusal.object), Condition: model.Waiting, Reason: w.refusal.reason, Refusal: true}
	if w.refusal.times > 1 || w.result == model.Failed || w.result == model.Terminal {
		link.Condition = model.Denied
	}
	return link, true
}
