package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var discardedWrite = Rule{
	ID:    "discarded-write",
	Fault: "The server said 200 and dropped the change.",
	Evidence: `The response lacks a value that the caller set: status sent to the main resource, metadata or spec sent
		to a subresource, or a field that the CRD's schema prunes. The finding gives the paths, the endpoint that
		takes them, and the server's warning.`,
	Healthy: `An unchanged status carried along in an Update; a CRD with no status subresource; a dry run; defaulting
		and normalisation; a value that the next write takes to the right endpoint.`,
	Fix: `Send each part to its own endpoint: status through Status(), metadata and spec through the client itself.
		For a pruned field, regenerate the CRD and apply it.`,
	FromOutside: true,
	check:       checkDiscardedWrite,
	causes:      []string{"no-op-write", "never-committed", "stuck-finalizer", "hot-loop", "lost-race"},
}

func checkDiscardedWrite(ix *index) (faults []*fault) {
	discards := where(ix.Calls, func(c *collector.Call) bool {
		return c.Outcome == schema.Discarded && !c.DryRun && len(ix.dropped(c)) > 0
	})
	for _, calls := range groupBy(discards, operationOf) {
		call := last(calls)
		dropped := ix.dropped(call)
		f := faultIn(Proven, calls...)
		f.to, f.variant, f.paths = call.Process.End, call.Verb+call.Subresource, dropped
		f.Summary = fmt.Sprintf("The server accepted %s and dropped part of the change.", terminal.Count(len(calls), method(call)))
		if len(call.Changed()) == 0 && call.Verb != schema.Create {
			f.Summary = fmt.Sprintf("The server accepted %s and stored nothing.", terminal.Count(len(calls), method(call)))
		}
		f.detail("Dropped", listPaths(dropped))
		f.detail("Server warned", some(notes(call).Warnings))
		f.Fix = rightEndpoint(call, dropped)
		faults = append(faults, f)
	}
	return faults
}

// dropped gives the discarded values that no other endpoint got in time: in the same reconcile, or
// in a later one where the delay repeated nothing.
func (ix *index) dropped(call *collector.Call) []schema.Change {
	if !call.Process.Whole(call.Start, call.End.Add(grace)) {
		return nil // The write that took them there may be among the missing spans.
	}
	costly := len(steps(call.Reconcile).Actions) > 0 || call.Subresource != "" && call.Subresource != "status"
	rescues := where(first(ix.writesAfter(call.Object, call.Start), nearby), func(c *collector.Call) bool {
		return c.Controller == call.Controller && c.Subresource != call.Subresource && sameObject(c.Object, call.Object) &&
			(!costly || c.Reconcile == call.Reconcile && c.Start.Sub(call.End) < lasting)
	})
	return where(notes(call).Discarded, func(change schema.Change) bool {
		return !slices.ContainsFunc(rescues, func(c *collector.Call) bool {
			return touches(c.Changed(), change.Path) || c.Failed() && touches(c.Intent, change.Path)
		})
	})
}

func rightEndpoint(call *collector.Call, dropped []schema.Change) string {
	pruned := slices.ContainsFunc(notes(call).Warnings, func(w string) bool { return strings.Contains(w, "unknown field") })
	switch {
	case pruned:
		return "the server's schema lacks the field and prunes it: add it to the CRD (make manifests), and apply the CRD."
	case call.Subresource == "" && touches(dropped, "status"):
		return "write status through the status subresource: Status().Update or Status().Patch (RBAC resource \"…/status\")."
	case call.Subresource != "" && !allUnder(dropped, call.Subresource):
		return fmt.Sprintf("/%s stores only its own fields: send these to the main resource, in a write of their own.", call.Subresource)
	}
	return "the server does not keep this field: check the CRD's schema, the feature gate, and any mutating webhook."
}
