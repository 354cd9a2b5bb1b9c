package rules

import (
	"fmt"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var twoLeaders = rule.Rule{
	ID:    "two-leaders",
	Fault: "Two processes reconcile and write the same objects at once.",
	Evidence: `With the recordings of both given, one process was at work on an object, a second then wrote for it, and the
		first wrote for it again. The finding gives both processes, the overlap, and what both of them created.`,
	Healthy: `A handover; sharding; recordings of separate runs.`,
	Fix: `Turn leader election on, with the same lease in every replica, and exit as soon as the manager's Start returns.
		Stop a local run before the one in the cluster starts.`,
	Severity:    rule.Harmful,
	FromOutside: true,
	Check:       checkTwoLeaders,
	Causes:      []string{"lost-race", "field-fight", "stale-read", "hot-loop", "recreate-loop"},
}

func checkTwoLeaders(facts *rule.Facts) (faults []*rule.Fault) {
	if len(facts.Recording.Processes) < 2 {
		return nil
	}
	type job struct {
		service, controller string
		object              model.Object
	}
	writes := series.Where(facts.Calls, func(c *model.Call) bool {
		return c.IsWrite() && !c.DryRun && c.Rollout != nil && c.Rollout.Object.UID != "" && c.Object.Kind != "Event"
	})
	for _, calls := range series.GroupBy(writes, func(c *model.Call) job { return job{c.Process.Service, c.Controller, *c.Rollout.Object} }) {
		if overlap := overlapping(calls); overlap != nil {
			faults = append(faults, bothLeading(overlap))
		}
	}
	return faults
}

// overlapping gives the writes from the first by a newcomer to the last by a process that was at work before it.
func overlapping(calls []*model.Call) []*model.Call {
	first, from, to := map[*model.Process]int{}, len(calls), 0
	began := func(process *model.Process) model.Time {
		if r := calls[first[process]].Reconcile; r != nil {
			return r.Start
		}
		return calls[first[process]].Start
	}
	for i, call := range calls {
		if _, seen := first[call.Process]; !seen {
			first[call.Process] = i
		}
		if i > 0 && calls[i-1].Process != call.Process && began(call.Process) < calls[i-1].Start {
			from, to = min(from, i-1), i
		}
	}
	if to == 0 {
		return nil
	}
	return calls[from : to+1]
}

func bothLeading(calls []*model.Call) *rule.Fault {
	one, other := calls[0], calls[1]
	f := rule.On(rule.Proven, one.Controller, one.Rollout.Object)
	f.CiteCalls(calls...)
	f.Count = len(calls)
	f.Summary = fmt.Sprintf("Processes %s and %s both wrote for it, over %s.", one.Process.ID, other.Process.ID, words.Duration(f.During.To.Sub(f.During.From)))
	for _, process := range []*model.Process{one.Process, other.Process} {
		f.Detail("Process", words.Process(process))
	}
	creates := series.Where(calls, func(c *model.Call) bool { return c.Verb == model.Create && c.Landed() })
	for _, same := range series.GroupBy(creates, codeOf) {
		if len(series.GroupBy(same, func(c *model.Call) *model.Process { return c.Process })) > 1 {
			f.Detail("Both created", words.Some(series.Map(same, func(c *model.Call) string { return c.Object.String() })))
		}
	}
	return f
}
