// Package rules holds the built-in rules, a file each. They use nothing that a rule of your own cannot.
package rules

import (
	"slices"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

// All lists them in order of harm: lost data, then work that never finishes, then waste.
func All() []rule.Rule {
	return []rule.Rule{
		listClobber, twoLeaders, notWatching, lostRace, swallowedFailure, discardedWrite, permanentError, stalled,
		stuckFinalizer, neverCommitted, recreateLoop, failingReconcile, abandoned, blocked,
		staleRead, earlyReady, ownershipDrift, needlessRestart,
		fieldFight, hotLoop, missedWakeup, throttled, surpriseInformer, noOpWrite,
	}
}

const (
	// again is how many times make "again and again". Twice is an ordinary retry.
	again = 3
	// eventLag is how long a watch event may take to queue its key. Before that, no reconcile means nothing.
	eventLag = 250 * time.Millisecond
	// nearby bounds a search among the neighbours of a span, which keeps the rules linear.
	nearby = 32
)

// persisted rates trouble that did not end within a window. A process that was stopped sooner might
// have recovered yet.
func persisted(w rule.Window) rule.Confidence {
	if w.Length() >= rule.Lasting {
		return rule.Proven
	}
	return rule.Suspected
}

// neverWoken reports whether a reconcile is known to have been the key's last for a good while.
func neverWoken(facts *rule.Facts, r *model.Reconcile) bool {
	after := facts.After(&r.Span)
	return after.Woken() == rule.No && after.Length() >= r.Duration()+eventLag
}

// operation is what makes two calls attempts at the same thing.
type operation struct {
	controller, verb, subresource, site string
	object                              model.Object
}

func operationOf(call *model.Call) operation {
	return operation{call.Controller, call.Verb, call.Subresource, call.Site, call.Object.Named()}
}

// sharedLists are those that several writers add to, and that a merge patch replaces whole.
var sharedLists = []string{"metadata.finalizers", "metadata.ownerReferences", "status.conditions"}

// isEntry reports whether path is a whole entry of a list.
func isEntry(path, list string) bool {
	key, ok := strings.CutPrefix(path, list+"[")
	return ok && strings.IndexByte(key, ']') == len(key)-1
}

// sameAim reports whether two attempts set some field to the same value, or only the time.
func sameAim(a, b *model.Call) bool {
	return len(a.Intent) == 0 || slices.ContainsFunc(a.Intent, b.Intent.Set) || a.Intent.OnlyClocks()
}

// intent says what a write meant to change.
func intent(call *model.Call) string {
	if len(call.Intent) == 0 && !call.Blind {
		return "nothing"
	}
	return words.Paths(call.Intent)
}
