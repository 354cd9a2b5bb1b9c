package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var stuckFinalizer = Rule{
	ID:    "stuck-finalizer",
	Fault: "Reconciles see the deletion and a finalizer that we added, and make no progress.",
	Evidence: `The last three or more reconciles saw the object being deleted with our finalizer on it, changed nothing
		new and saw nothing disappear, and the finalizer was never removed. It is proven where they fail, and
		suspected where they make no write or action. So is one that looks at nothing else, succeeds and leaves no
		reconcile due. The finding gives the finalizer and what the reconciles did.`,
	Healthy: `Cleanup that advances, or ends; an object with only another's finalizer left.`,
	Fix: `Let cleanup succeed when what it removes is already gone, and handle the deletion before any check that
		can return early. Remove the finalizer with an Update or a locked patch, never an unlocked merge patch.`,
	check: checkStuckFinalizer,
}

func checkStuckFinalizer(ix *index) (faults []*fault) {
	managed := sync.OnceValue(ix.managedFinalizers)
	for _, passes := range ix.requests.all {
		deleting := trailing(passes, func(p *collector.Reconcile) bool { return p.State.Deleting })
		if len(deleting) == 0 {
			continue
		}
		pass := last(deleting)
		held := where(passNotes(pass).Finalizers, func(f schema.Finalizer) bool {
			path := finalizerPath(f.Name)
			removed := slices.ContainsFunc(ix.writesAfter(pass.Object, deleting[0].Start), func(c *collector.Call) bool {
				return stored(c) && (touches(c.Changed(), path) || touches(c.Intent, path) && c.Outcome == schema.Applied)
			})
			if known := managed()[pass.Controller]; len(known) > 0 {
				return !removed && known[path]
			}
			// Only an object from before the recording can have a finalizer that we added unseen.
			return !removed && f.Ours && !managed()[""][path] && (triggeredBy(passes[0], schema.Initial) || len(passes[0].Triggers) == 0)
		})
		if len(held) > 0 {
			faults = append(faults, ix.judgeCleanup(sinceProgress(deleting), held))
		}
	}
	return faults
}

func finalizerPath(name string) string { return "metadata.finalizers[" + strconv.Quote(name) + "]" }

// managedFinalizers gives the paths of the finalizers that each controller was seen to add or
// remove, and under "" those of all. A field manager is often shared, so it proves less.
func (ix *index) managedFinalizers() map[string]map[string]bool {
	managed := map[string]map[string]bool{"": {}}
	for _, call := range ix.Calls {
		changes := call.Intent
		if len(changes) == 0 {
			changes = call.Stored
		}
		for _, change := range changes {
			if isEntry(change.Path, "metadata.finalizers") && call.Controller != "" {
				if managed[call.Controller] == nil {
					managed[call.Controller] = map[string]bool{}
				}
				managed[call.Controller][change.Path], managed[""][change.Path] = true, true
			}
		}
	}
	return managed
}

// sinceProgress gives the reconciles after the last that did something new, or saw something go.
func sinceProgress(passes []*collector.Reconcile) []*collector.Reconcile {
	still := passes
	done := map[schema.Change]bool{}
	for i, pass := range passes {
		if i > 0 && census(pass) != census(passes[i-1]) {
			still = passes[i:]
		}
		for e := range effects(pass) {
			// A reconcile that fails and says so in the status has not advanced.
			report := isClock(e.change) || e.call != nil && e.call.Subresource == "status" && !succeeded(pass)
			key := schema.Change{Path: e.object.String() + e.what, New: e.change.New}
			if !report && (!done[key] || e.call == nil && succeeded(pass)) {
				done[key], still = true, passes[i+1:]
			}
		}
	}
	return still
}

// census counts the objects that a reconcile found.
func census(pass *collector.Reconcile) (n int) {
	for read := range pass.Reads.All() {
		if n += read.Count; read.Version != "" {
			n++
		}
	}
	return n
}

func (ix *index) judgeCleanup(still []*collector.Reconcile, held []schema.Finalizer) *fault {
	if len(still) == 0 || !ix.final(still[0]) {
		return nil
	}
	pass := last(still)
	// With nothing else in view and nothing due, no later event can finish the cleanup.
	abandoned := (pass.Result == schema.Done || pass.Result == schema.Terminal) && census(pass) <= 1 && len(pass.Calls) == 0 &&
		len(held) == len(pass.Notes.Finalizers) && afterwards(&pass.Span) >= lasting
	if len(still) < again && !abandoned {
		return nil
	}
	failing := where(still, func(p *collector.Reconcile) bool { return p.Error != "" || slices.ContainsFunc(p.Calls, troubled) })
	f := faultInPasses(Suspected, still...)
	did := "made no write or action that advances the cleanup"
	if len(failing) >= again {
		f.Confidence, did = Proven, "failed"
		pass = last(failing)
	}
	names := some(texts(held, func(f schema.Finalizer) string { return strconv.Quote(f.Name) }))
	f.Lost, f.variant = pass.Process.End.Sub(still[0].Start), names
	f.Summary = fmt.Sprintf("Our finalizer %s holds up the deletion: %s saw it and %s.", names, terminal.Count(len(still), "reconcile"), did)
	f.detail("Reconciles", outcomes(still))
	if failed := where(pass.Calls, troubled); len(failed) > 0 {
		f.Site = failed[0].Site
		f.citeCalls(failed[0])
		f.detail("Failed call", fmt.Sprintf("%s of %s: %s", method(failed[0]), failed[0].Object, failure(failed[0])))
	}
	f.Fix = "let cleanup succeed when its target is already gone, then remove the finalizer with an Update or a locked patch."
	return f
}
