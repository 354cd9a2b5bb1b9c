package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var ownershipDrift = Rule{
	ID:    "ownership-drift",
	Fault: "An Update changed or took over fields that the code never touched, or an Apply conflicts on ownership.",
	Evidence: `The object's managedFields show that an Update took a field from another manager although the caller
		changed nothing there. A Go struct does that when it drops an explicit empty value or an unknown field, or
		adds an empty struct. Or the server refused an Apply over ownership, and no later Apply got through. The
		finding gives the fields and their old and new owner.`,
	Healthy: `A deliberate change to another manager's field; one forced takeover.`,
	Fix: `Send only what you change: a patch (RBAC verb "patch"), locked to the resourceVersion where it changes
		finalizers or conditions. For metadata, --patch-metadata does that. For an Apply, leave the field out, or
		take it once with client.ForceOwnership if it is yours.`,
	FromOutside: true,
	check:       checkOwnershipDrift,
	causes:      []string{"field-fight", "swallowed-failure", "never-committed", "stuck-finalizer"},
}

func checkOwnershipDrift(ix *index) (faults []*fault) {
	drifts := where(ix.Calls, func(c *collector.Call) bool { return len(untouched(c)) > 0 })
	for _, calls := range groupBy(drifts, operationOf) {
		faults = append(faults, drift(calls))
	}
	conflicts := where(ix.Calls, func(c *collector.Call) bool { return !c.DryRun && len(ownershipConflicts(c)) > 0 })
	for _, calls := range groupBy(conflicts, operationOf) {
		call := last(calls)
		resolves := func(c *collector.Call) bool {
			return c.Controller == call.Controller && c.Verb == call.Verb && c.Subresource == call.Subresource && !c.Failed()
		}
		if wholeSince(&call.Span) && !slices.ContainsFunc(first(ix.writesAfter(call.Object, call.Start), nearby), resolves) &&
			(len(calls) > 1 || call.Reconcile != nil || afterwards(&call.Span) >= grace) {
			faults = append(faults, refusedApply(calls))
		}
	}
	return faults
}

// untouched gives the fields that an Update took from others by accident.
func untouched(call *collector.Call) []schema.Takeover {
	if call.Verb != schema.Update || call.Blind || call.DryRun {
		return nil
	}
	return where(notes(call).Takeovers, func(t schema.Takeover) bool { return !t.Touched && t.From != call.Manager })
}

func drift(calls []*collector.Call) *fault {
	call := last(calls)
	taken := untouched(call)
	f := faultIn(Proven, calls...)
	for _, takeover := range taken {
		f.paths = append(f.paths, schema.Change{Path: takeover.Path})
	}
	owners := some(distinct(texts(taken, func(t schema.Takeover) string { return writer(t.From) })))
	f.Summary = fmt.Sprintf("An %s changed fields that the code never touched, and took them from %s.", strings.TrimPrefix(method(call), call.Subresource+" "), owners)
	if slices.ContainsFunc(taken, func(t schema.Takeover) bool { return t.Applied }) {
		f.Summary += " Its next Apply of them, such as a Helm upgrade, will fail with a conflict."
	}
	f.detail("You changed", listPaths(call.Intent))
	f.detail("Also taken", listPaths(f.paths))
	f.detail("Owner", fmt.Sprintf("was %s, now %s", owners, writer(call.Manager)))
	f.Fix = `send a patch in place of the Update (RBAC verb "patch"), with client.MergeFromWithOptimisticLock if it changes a list.`
	if call.Subresource == "" && allUnder(call.Intent, "metadata") {
		f.Fix = `start the operator with --patch-metadata, or ` + f.Fix
	}
	return f
}

func refusedApply(calls []*collector.Call) *fault {
	call := last(calls)
	causes := ownershipConflicts(call)
	f := faultIn(Proven, calls...)
	f.to, f.variant = call.Process.End, schema.Apply
	owners := some(distinct(texts(causes, func(c schema.FieldCause) string { return writer(c.Manager) })))
	f.Summary = fmt.Sprintf("%s as %s conflicted on ownership with %s.", terminal.Count(len(calls), method(call)), writer(call.Manager), owners)
	f.detail("Fields", some(distinct(texts(causes, func(c schema.FieldCause) string { return strings.TrimPrefix(c.Field, ".") }))))
	f.Fix = "leave these fields out of the Apply; or, if they are yours, take them with client.ForceOwnership and stop the other writer from setting them."
	return f
}
