package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var noOpWrite = rule.Rule{
	ID:    "no-op-write",
	Fault: "Repeated Updates or patches store nothing.",
	Evidence: `The same write to one object leaves its resourceVersion alone, several times in a row. Either the caller
		changed nothing, or the server defaults or normalises its change back, and the finding says which. Its totals
		cover every write of that code that stored nothing.`,
	Healthy: `Server-side Apply on every reconcile; a write from a stale copy; the spare write after a heartbeat.`,
	Fix: `Compare only the fields that you set, with quantities compared by value, and skip the write when they
		match. Or use server-side Apply, which is meant to be sent unconditionally.`,
	Severity:    rule.Waste,
	FromOutside: true,
	Check:       checkNoOpWrite,
}

const (
	// emptyWrites with no change at all are a habit. A burst of events makes fewer.
	emptyWrites = 5
	// clockTick is the resolution of a time in an object. A heartbeat within it stores nothing.
	clockTick = time.Second
)

func checkNoOpWrite(facts *rule.Facts) (faults []*rule.Fault) {
	for _, history := range facts.Histories {
		if len(history) < again || !slices.ContainsFunc(history, storedNothing) {
			continue
		}
		for _, writes := range series.GroupBy(history, operationOf) {
			if wasted := series.Where(writes, storedNothing); len(wasted) > 0 {
				f := wastedWrites(wasted)
				f.Minor = !slices.ContainsFunc(series.GroupBy(writes, attemptOf), func(own []*model.Call) bool { return isHabit(facts, own) })
				faults = append(faults, f)
			}
		}
	}
	return faults
}

func storedNothing(call *model.Call) bool {
	return call.Outcome == model.Unchanged && (call.Verb == model.Update || call.Verb == model.Patch) &&
		(call.BaseVersion == call.Version || call.BaseVersion == "" || call.Blind) && !call.Reconcile.MissedOwnWrite(call.Object)
}

func isHabit(facts *rule.Facts, writes []*model.Call) bool {
	for _, run := range rule.Runs(writes, func(c *model.Call) bool { return !c.Landed() }) {
		empty, undone := 0, 0
		for _, write := range run {
			if !storedNothing(write) || followsHeartbeat(facts, write, writes) {
				continue
			}
			if empty++; len(write.Intent) > 0 {
				undone++
			}
			if empty >= emptyWrites || undone >= again {
				return true
			}
		}
	}
	return false
}

func followsHeartbeat(facts *rule.Facts, write *model.Call, writes []*model.Call) bool {
	_, answer := rule.Happened(facts.Before(&write.Span, clockTick), writes, func(c *model.Call) bool { return slices.ContainsFunc(c.Effect(), model.Change.IsClock) })
	return answer != rule.No
}

func wastedWrites(calls []*model.Call) *rule.Fault {
	call := series.Last(calls)
	f := rule.InCalls(rule.Proven, calls...)
	f.Variant = call.Verb + call.Subresource
	for _, each := range calls {
		f.Cost(each.Start, each.End)
	}
	f.Summary = fmt.Sprintf("%s stored nothing.", words.Count(len(calls), words.Method(call)))
	f.Fix = "write only when something changed, or use server-side Apply."
	switch {
	case len(call.Intent) > 0:
		f.Detail("The server puts back", words.Paths(call.Intent))
		f.Fix = "compare and set only the fields that you own, leaving the server's defaults in place; or use server-side Apply."
	case !call.Blind:
		f.Detail("You changed", "nothing")
	}
	return f
}
