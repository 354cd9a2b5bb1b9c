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

var discardedWrite = rule.Rule{
	ID:    "discarded-write",
	Fault: "The server said 200 and dropped the change.",
	Evidence: `The response lacks a value that the caller set: status sent to the main resource, metadata or spec sent
		to a subresource, or a field that the CRD's schema prunes. The finding gives what was dropped and what was
		stored, the endpoint that takes the rest, and the server's warning.`,
	Healthy: `An unchanged status carried along in an Update; a CRD with no status subresource; a dry run; defaulting
		and normalisation; a value that the next write takes to the right endpoint.`,
	Fix: `Send each part to its own endpoint: status through Status(), metadata and spec through the client itself.
		For a pruned field, regenerate the CRD and apply it.`,
	Severity:    rule.Harmful,
	FromOutside: true,
	Check:       checkDiscardedWrite,
	Causes:      []string{"abandoned", "no-op-write", "never-committed", "stuck-finalizer", "hot-loop", "lost-race"},
}

func checkDiscardedWrite(facts *rule.Facts) (faults []*rule.Fault) {
	discards := series.Where(facts.Calls, func(c *model.Call) bool { return c.Outcome == model.Discarded && !c.DryRun })
	for _, calls := range series.GroupBy(discards, operationOf) {
		for _, call := range calls {
			if dropped := droppedBy(facts, call); len(dropped) > 0 {
				faults = append(faults, discarding(series.Where(calls, func(c *model.Call) bool { return c.Notes.Discarded.Overlap(dropped) }), dropped))
				break
			}
		}
	}
	return faults
}

// droppedBy gives the discarded values that no other endpoint got in time: in the same reconcile, or
// in a later one where the delay repeated nothing.
func droppedBy(facts *rule.Facts, call *model.Call) model.Changes {
	costly := call.Reconcile != nil && len(call.Reconcile.Steps.Actions) > 0 || call.Subresource != "" && call.Subresource != "status"
	return series.Where(call.Notes.Discarded, func(change model.Change) bool {
		rescues := func(c *model.Call) bool {
			return c.Start > call.Start && c.Controller == call.Controller && c.Subresource != call.Subresource && c.Object.SameName(call.Object) &&
				(c.Changed().Touch(change.Path) || c.Failed() && c.Intent.Touch(change.Path))
		}
		if r := call.Reconcile; costly && r != nil {
			return !r.Interrupted && r.Omitted == 0 && !slices.ContainsFunc(r.Calls, rescues)
		}
		return facts.After(&call.Span).Write(call.Object, rescues) == rule.No
	})
}

func discarding(calls []*model.Call, dropped model.Changes) *rule.Fault {
	call := series.Last(calls)
	f := rule.InCalls(rule.Proven, calls...)
	f.During.To, f.Variant, f.Paths = call.Process.End, call.Verb+call.Subresource, dropped
	f.Summary = fmt.Sprintf("The server accepted %s and stored nothing.", words.Count(len(calls), words.Method(call)))
	f.Detail("Dropped", words.Paths(dropped))
	if landed := series.Where(calls, (*model.Call).Landed); len(landed) > 0 {
		f.Summary = fmt.Sprintf("The server accepted %s and dropped part of the change.", words.Count(len(calls), words.Method(call)))
		if effect := series.Last(landed).Effect(); len(effect) > 0 {
			f.Detail("Stored", words.Paths(effect))
		}
	}
	f.Detail("Server warned", words.Some(call.Notes.Warnings))
	f.Fix = rightEndpoint(call, dropped)
	return f
}

func rightEndpoint(call *model.Call, dropped model.Changes) string {
	pruned := slices.ContainsFunc(call.Notes.Warnings, func(w string) bool { return strings.Contains(w, "unknown field") })
	switch {
	case pruned:
		return "the server's schema lacks the field and prunes it: add it to the CRD (make manifests), and apply the CRD."
	case call.Subresource == "" && dropped.Touch("status"):
		return "write status through the status subresource: Status().Update or Status().Patch (RBAC resource \"…/status\")."
	case call.Subresource != "" && !dropped.AllUnder(call.Subresource):
		return fmt.Sprintf("/%s stores only its own fields: send these to the main resource, in a write of their own.", call.Subresource)
	}
	return "the server does not keep this field: check the CRD's schema, the feature gate, and any mutating webhook."
}
