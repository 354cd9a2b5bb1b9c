package diagnose

import (
	"iter"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// place is where a reconcile left a mark: a path of an object, or the object as a whole.
type place struct {
	object schema.Object
	// what is a path, else the verb of the write or the name of the action.
	what string
}

// effect is one mark. call is nil for an action, and change is zero where there is no path.
type effect struct {
	place
	change schema.Change
	call   *collector.Call
}

// effects yields what a reconcile changed, in the cluster and through actions.
func effects(pass *collector.Reconcile) iter.Seq[effect] {
	return func(yield func(effect) bool) {
		for _, action := range steps(pass).Actions {
			if action.Result == schema.Done && !yield(effect{place: place{action.Object.Named(), action.Name}}) {
				return
			}
		}
		for _, call := range pass.Calls {
			if !stored(call) {
				continue
			}
			if len(call.Changed()) == 0 && !yield(effect{place: place{call.Object.Named(), call.Verb}, call: call}) {
				return
			}
			for _, change := range call.Changed() {
				if !yield(effect{place{call.Object.Named(), change.Path}, change, call}) {
					return
				}
			}
		}
	}
}

func (e effect) String() string {
	switch {
	case e.call == nil:
		return "action \"" + e.what + "\" on " + e.object.String()
	case e.change.Path == "":
		return method(e.call) + " of " + e.object.String()
	}
	return e.what + " of " + e.object.String()
}

// Values are fingerprints, so only the end of its name tells that a field holds the time.
var (
	clockEndings = []string{"Time", "-time", "_time", ".time", "/time", `"time`, "imestamp", "eartbeat", "At", "-at", "_at"}
	// These count after "last", as in lastSeen and last-reconciled.
	clockEvents = []string{"seen", "sync", "synced", "checked", "reconcile", "reconciled", "update", "updated"}
)

func isClock(change schema.Change) bool {
	name := strings.TrimSuffix(change.Path, `"]`)
	if slices.ContainsFunc(clockEndings, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
		return true
	}
	at := strings.LastIndex(name, "last")
	return at >= 0 && slices.Contains(clockEvents, strings.ToLower(strings.TrimLeft(name[at+len("last"):], "-_")))
}

func onlyClocks(changes []schema.Change) bool {
	return len(changes) > 0 && !slices.ContainsFunc(changes, func(c schema.Change) bool { return !isClock(c) })
}
