package rules

import (
	"fmt"
	"slices"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var abandoned = rule.Rule{
	ID:    "abandoned",
	Fault: "A rollout is unfinished, waits on nothing, and the controller idles or polls without acting.",
	Evidence: `The object's own status says that it is not ready, and nothing that the operator wrote or read is unfinished.
		With no reconcile due, that is suspected after ten seconds, since work outside the reconciler may yet wake it. It is
		proven once nothing has moved for the whole patience. The finding gives what is unfinished, the last thing tried, and
		what the last reconcile read and returned.`,
	Healthy: `Polling an outside system, within the patience.`,
	Fix: `Find the branch that returns before the status is brought up to date. Where the reconciler waits for
		something outside the cluster, return RequeueAfter.`,
	Severity:    rule.Blocking,
	FromOutside: true,
	Fallback:    true,
	Check:       checkAbandoned,
}

func checkAbandoned(facts *rule.Facts) (faults []*rule.Fault) {
	for _, reports := range facts.StuckReports(func(r *model.Report, why rule.Stuck) bool { return why != rule.NotWoken && !isBlocked(r, why) }) {
		report := series.Last(reports)
		f, does := rule.InReports(rule.Suspected, reports...), "no reconcile is due"
		if report.Standing.Still >= facts.Patience {
			f.Confidence = rule.Proven
		}
		if f.Fix = "return RequeueAfter while the object is not ready, or watch what it waits for."; report.Standing.Next != model.NextNothing {
			does, f.Fix = "nothing moves", "find the branch that returns without acting, and have it say in a condition what it waits for."
		}
		f.Variant = words.Cause(words.Unfinished(report))
		f.Summary = fmt.Sprintf("The rollout has waited on nothing for %s, and %s: %s.", words.Duration(f.Lost.Length()), does, words.Unfinished(report))
		f.Detail("Afterwards", words.Sequel(report))
		for _, call := range slices.Backward(report.Rollout.Calls) {
			if call.IsWrite() && call.Start <= report.Start {
				f.Site = call.Site
				f.Detail("Last tried", fmt.Sprintf("%s of %s: %s", words.Method(call), call.Object, call.Outcome))
				break
			}
		}
		if last := words.LastBefore(report); last != nil {
			f.Detail("Last reconcile", words.Result(last))
			f.Detail("It read", words.Some(series.Map(slices.Collect(last.Reads.All()), words.Read)))
		}
		faults = append(faults, f)
	}
	return faults
}
