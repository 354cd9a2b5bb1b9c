package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var ownershipDrift = rule.Rule{
	ID:    "ownership-drift",
	Fault: "An Update changed or took over fields that the code never touched, or an Apply conflicts on ownership.",
	Evidence: `The object's managedFields show that an Update took a field from another manager although the caller
		changed nothing there. A Go struct does that when it drops an explicit empty value or an unknown field, or
		adds an empty struct. Or the server refused an Apply over ownership, and no Apply got through soon after. The
		finding gives the fields and their old and new owner.`,
	Healthy: `A deliberate change to another manager's field; one forced takeover.`,
	Fix: `Send only what you change: a patch (RBAC verb "patch"), locked to the resourceVersion where it changes
		finalizers or conditions. For metadata, --patch-metadata does that. For an Apply, leave the field out, or
		take it once with client.ForceOwnership if it is yours.`,
	Severity:    rule.Harmful,
	FromOutside: true,
	Check:       checkOwnershipDrift,
	Causes:      []string{"field-fight", "swallowed-failure", "never-committed", "stuck-finalizer"},
}

func checkOwnershipDrift(facts *rule.Facts) (faults []*rule.Fault) {
	drifts := series.Where(facts.Calls, func(c *model.Call) bool { return len(untouched(c)) > 0 })
	for _, calls := range series.GroupBy(drifts, operationOf) {
		faults = append(faults, drift(calls))
	}
	conflicts := series.Where(facts.Calls, func(c *model.Call) bool { return !c.DryRun && len(c.OwnershipConflicts()) > 0 })
	for _, calls := range series.GroupBy(conflicts, operationOf) {
		call := calls[0]
		resolves := func(c *model.Call) bool {
			return c.Controller == call.Controller && c.Verb == call.Verb && c.Subresource == call.Subresource && !c.Failed()
		}
		for _, run := range series.Split(calls, func(a, b *model.Call) bool {
			return facts.Between(&a.Span, &b.Span).Write(a.Object, resolves) != rule.No
		}) {
			if facts.After(&run[0].Span).Write(call.Object, resolves) == rule.No {
				faults = append(faults, refusedApply(run))
			}
		}
	}
	return faults
}

// untouched gives the fields that an Update took from others by accident.
func untouched(call *model.Call) []model.Takeover {
	if call.Verb != model.Update || call.Blind || call.DryRun {
		return nil
	}
	return series.Where(call.Notes.Takeovers, func(t model.Takeover) bool { return !t.Touched && t.From != call.Manager })
}

func drift(calls []*model.Call) *rule.Fault {
	call := series.Last(calls)
	taken := untouched(call)
	f := rule.InCalls(rule.Proven, calls...)
	for _, takeover := range taken {
		f.Paths = append(f.Paths, model.Change{Path: takeover.Path})
	}
	owners := words.Some(series.Distinct(series.Map(taken, func(t model.Takeover) string { return words.Writer(t.From) })))
	f.Summary = fmt.Sprintf("An %s changed fields that the code never touched, and took them from %s.", strings.TrimPrefix(words.Method(call), call.Subresource+" "), owners)
	if slices.ContainsFunc(taken, func(t model.Takeover) bool { return t.Applied }) {
		f.Summary += " Its next Apply of them, such as a Helm upgrade, will fail with a conflict."
	}
	f.Detail("You changed", intent(call))
	f.Detail("Also taken", words.Paths(f.Paths))
	f.Detail("Owner", fmt.Sprintf("was %s, now %s", owners, words.Writer(call.Manager)))
	f.Fix = `send a patch in place of the Update (RBAC verb "patch"), with client.MergeFromWithOptimisticLock if it changes a list.`
	if len(call.Intent) == 0 {
		f.Fix = "skip the Update where nothing changed, or " + f.Fix
	} else if call.Subresource == "" && call.Intent.AllUnder("metadata") && !call.Process.External {
		f.Fix = `start the operator with --patch-metadata, or ` + f.Fix
	}
	return f
}

func refusedApply(calls []*model.Call) *rule.Fault {
	call := series.Last(calls)
	causes := call.OwnershipConflicts()
	f := rule.InCalls(rule.Proven, calls...)
	f.During.To, f.Variant, f.Severity = call.Process.End, model.Apply, rule.Blocking
	owners := words.Some(series.Distinct(series.Map(causes, func(c model.FieldCause) string { return words.Writer(c.Manager) })))
	f.Summary = fmt.Sprintf("%s as %s conflicted on ownership with %s.", words.Count(len(calls), words.Method(call)), words.Writer(call.Manager), owners)
	f.Detail("Fields", words.Some(series.Distinct(series.Map(causes, func(c model.FieldCause) string { return strings.TrimPrefix(c.Field, ".") }))))
	f.Fix = "leave these fields out of the Apply; or, if they are yours, take them with client.ForceOwnership and stop the other writer from setting them."
	return f
}
