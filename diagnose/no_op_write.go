package diagnose

import (
	"fmt"
	"slices"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var noOpWrite = Rule{
	ID:    "no-op-write",
	Fault: "Repeated Updates or patches store nothing.",
	Evidence: `The same write to one object left its resourceVersion alone three times in a row although the caller had
		changed something, or five times with no change at all. The finding gives what the server defaults or
		normalises back.`,
	Healthy: `Server-side Apply on every reconcile; a write from a stale copy; the spare write after a heartbeat.`,
	Fix: `Compare only the fields that you set, with quantities compared by value, and skip the write when they
		match. Or use server-side Apply, which is meant to be sent unconditionally.`,
	FromOutside: true,
	check:       checkNoOpWrite,
}

// emptyWrites is how many writes with no change at all are a habit, rather than a burst of events.
const emptyWrites = 5

func checkNoOpWrite(ix *index) (faults []*fault) {
	for _, history := range ix.histories.all {
		if len(history) < again || !slices.ContainsFunc(history, storedNothing) {
			continue
		}
		for _, writes := range groupBy(history, operationOf) {
			var run, wasted []*collector.Call
			finish := func() {
				if len(run) >= emptyWrites || len(where(run, intended)) >= again {
					wasted = append(wasted, run...)
				}
				run = run[:0]
			}
			// A time in whole seconds often has not changed yet.
			heartbeats := 0
			for _, write := range writes {
				if storedNothing(write) {
					run = append(run, write)
				} else if stored(write) {
					finish()
					if onlyClocks(write.Changed()) {
						heartbeats++
					}
				}
			}
			if finish(); len(wasted) > 0 && heartbeats == 0 {
				faults = append(faults, wastedWrites(wasted))
			}
		}
	}
	return faults
}

func intended(call *collector.Call) bool { return len(call.Intent) > 0 }

func storedNothing(call *collector.Call) bool {
	return call.Outcome == schema.Unchanged && (call.Verb == schema.Update || call.Verb == schema.Patch) &&
		(call.BaseVersion == call.Version || call.BaseVersion == "" || call.Blind) && !missedOwnWrite(call.Reconcile, call.Object)
}

func wastedWrites(calls []*collector.Call) *fault {
	call := last(calls)
	f := faultIn(Proven, calls...)
	f.variant = call.Verb + call.Subresource
	for _, each := range calls {
		f.Lost += each.Duration()
	}
	f.Summary = fmt.Sprintf("%s stored nothing.", terminal.Count(len(calls), method(call)))
	f.Fix = "write only when something changed, or use server-side Apply."
	switch {
	case intended(call):
		f.detail("The server puts back", listPaths(call.Intent))
		f.Fix = "compare and set only the fields that you own, leaving the server's defaults in place; or use server-side Apply."
	case !call.Blind:
		f.detail("You changed", "nothing")
	}
	return f
}
