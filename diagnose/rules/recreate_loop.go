package rules

import (
	"fmt"
	"slices"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var recreateLoop = rule.Rule{
	ID:    "recreate-loop",
	Fault: "The same child is deleted and made again with no change of spec.",
	Evidence: `The operator deletes an object, then its replacement, then that one's, all under one generation of the owner
		and with no other input changed. It is suspected where somebody else does the deleting, and the operator keeps making
		the object again. The finding gives the child, the count, and how the last one stood when it was deleted.`,
	Healthy: `A rolling update; a scale down and up; a Job that a timer runs again once the last has finished.`,
	Fix: `Compare only the fields that you set, since the server adds defaults to the rest. Give a child that fails a
		limit and a backoff, and report it in a condition.`,
	Severity:    rule.Blocking,
	FromOutside: true,
	Check:       checkRecreateLoop,
	Causes:      []string{"hot-loop", "throttled"},
}

// task is one generation of what a call was made for. It has no generation where that is the object of the call.
type task struct {
	process                     *model.Process
	controller, kind, namespace string
	owner                       model.Object
	generation                  int64
}

func taskOf(call *model.Call) task {
	t := task{process: call.Process, controller: call.Controller, kind: call.Object.Kind, namespace: call.Object.Namespace}
	switch r := call.Reconcile; {
	case r != nil && !r.IsAbout(call.Object):
		t.owner, t.generation = *r.Object, r.State.Generation
	case r == nil && call.Rollout != nil && !call.Rollout.Object.SameName(call.Object):
		t.owner, t.generation = *call.Rollout.Object, call.Rollout.Generation
	}
	return t
}

func checkRecreateLoop(facts *rule.Facts) (faults []*rule.Fault) {
	turns := series.Where(facts.Calls, func(c *model.Call) bool {
		// A call with no rollout, or one of unknown generation, may be part of any change.
		known := c.Reconcile != nil || c.Rollout != nil && (!c.Rollout.Rootless || len(c.Rollout.Reports) > 0)
		return (c.Verb == model.Create || c.Verb == model.Delete) && c.Subresource == "" && c.Landed() && known
	})
	for _, calls := range series.GroupBy(turns, taskOf) {
		if len(calls) < again {
			continue
		}
		looping := false
		for _, line := range lineages(calls) {
			if len(line) >= again {
				faults, looping = append(faults, recreating(rule.Proven, line, "deleted")), true
			}
		}
		creates := series.Where(calls, func(c *model.Call) bool { return c.Verb == model.Create && !isRoutine(c) })
		for _, same := range series.GroupBy(creates, func(c *model.Call) string { return c.Object.Name }) {
			if len(same) > again+1 && !looping {
				faults = append(faults, recreating(rule.Suspected, same, "created"))
			}
		}
	}
	return faults
}

// isRoutine reports whether a call had a reason other than the last turn: a change to another object's
// content, or a timer that replaces finished work.
func isRoutine(call *model.Call) bool {
	r := call.Reconcile
	if r == nil {
		return len(call.Notes.Recreated) > 0
	}
	finished := call.Notes.Was == "" && (call.Object.Kind == "Job" || call.Object.Kind == "Pod")
	return r.Leaving() || len(call.Notes.Recreated) > 0 || finished && r.OnTimer() || slices.ContainsFunc(r.Notes.Others, func(c model.OthersChange) bool {
		return c.Object.Kind != call.Object.Kind && len(c.Changes) > 0 && !c.Changes.AllUnder("status")
	})
}

// lineages gives the deletions of each object and of its replacements: those of the same name, or
// with a new name that were created next.
func lineages(calls []*model.Call) (all [][]*model.Call) {
	lineOf, vacant, deleted := map[string]int{}, []int(nil), map[string]bool{}
	for _, call := range calls {
		line, known := lineOf[call.Object.Name]
		switch {
		case isRoutine(call):
			delete(lineOf, call.Object.Name)
		case call.Verb == model.Create && known:
			vacant = slices.DeleteFunc(vacant, func(v int) bool { return v == line })
		case call.Verb == model.Create && len(vacant) > 0 && series.Last(all[vacant[0]]).Notes.Was != "":
			lineOf[call.Object.Name], vacant = vacant[0], vacant[1:]
		case call.Verb == model.Delete && (call.Object.UID == "" || !deleted[call.Object.UID]):
			if !known {
				line, all = len(all), append(all, nil)
			}
			lineOf[call.Object.Name], deleted[call.Object.UID] = line, true
			all[line], vacant = append(all[line], call), append(vacant[max(0, len(vacant)-nearby):], line)
		}
	}
	return all
}

func recreating(confidence rule.Confidence, calls []*model.Call, did string) *rule.Fault {
	call := series.Last(calls)
	f := rule.InCalls(confidence, calls...)
	f.Cost(calls[0].Start, call.End)
	f.Summary = fmt.Sprintf("The operator %s it %s in %s, with no change of spec.", did, words.Times(len(calls)), words.Duration(call.End.Sub(calls[0].Start)))
	f.Fix = "find what deletes it: a garbage collector that cannot find the owner, a TTL, or another controller."
	if call.Verb == model.Delete {
		f.Fix = "find the comparison that never holds: the server adds defaults, so compare only the fields that you set."
	}
	if call.Notes.Was != "" {
		f.Detail("The last one", call.Notes.Was)
		f.Fix = "mend what makes the child fail, and give its replacement a limit and a backoff."
	}
	return f
}
