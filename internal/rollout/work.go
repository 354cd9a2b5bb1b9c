package rollout

import (
	"time"

	"github.com/reconciletrace/reconciletrace/model"
)

const (
	// maxUnwritten bounds the objects that are remembered as left.
	maxUnwritten = 1000
	// conflictRetry is how soon a lost write is retried if it is still wanted.
	conflictRetry = 2 * time.Second
)

// Work is what one reconcile did, and what it left to do.
type Work struct {
	// Spans counts those that it added to the trace.
	Spans int64
	// FoundGone is true where its object was not there to begin with.
	FoundGone bool

	counts model.Counts
	result model.Result
	worked bool
	// unwritten are the objects with a failed write, or a pending item, and no write since.
	unwritten map[model.Object]unwritten
}

type unwritten struct {
	left model.Left
	// expires is set for a conflict.
	expires time.Time
}

// Did reports whether the reconcile tried to change anything.
func (w *Work) Did() bool { return w.counts.Writes+w.counts.Actions > 0 }

// AddCall adds a call that ended at the given time.
func (w *Work) AddCall(call *model.Call, end time.Time) {
	if !call.IsWrite() || call.DryRun {
		return
	}
	w.counts.AddCall(call)
	w.worked = w.worked || call.Troubled() || call.Outcome == model.Applied || call.Outcome == model.Discarded
	switch {
	case call.Outcome == model.Conflict && call.LostVersion():
		w.leave(call.Object, unwritten{model.LeftFailedWrite, end.Add(conflictRetry)})
	case call.Troubled() && call.Notes.Failure.Reason != "NotFound": // What is gone needs no write.
		w.leave(call.Object, unwritten{left: model.LeftFailedWrite})
	case call.Outcome != model.Discarded:
		delete(w.unwritten, call.Object.Named())
		if call.Verb == model.Create { // One that failed had no name yet if the server was to generate it.
			delete(w.unwritten, model.Object{Group: call.Object.Group, Kind: call.Object.Kind, Namespace: call.Object.Namespace})
		}
	}
}

// AddAction adds a side effect outside the API server.
func (w *Work) AddAction() { w.counts.Actions, w.worked = w.counts.Actions+1, true }

// AddPending adds an item that a write to object is to settle.
func (w *Work) AddPending(object *model.Object) { w.leave(object, unwritten{left: model.LeftPending}) }

// Return adds what the reconcile returned.
func (w *Work) Return(result model.Result) { w.counts.Reconciles, w.result = 1, result }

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
