package diagnose

import (
	"slices"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// What a span without notes or steps has to say. Nothing writes to these.
var (
	noCallNotes schema.CallNotes
	noSteps     collector.Steps
)

func notes(call *collector.Call) *schema.CallNotes {
	if call.Notes == nil {
		return &noCallNotes
	}
	return call.Notes
}

func steps(pass *collector.Reconcile) *collector.Steps {
	if pass == nil || pass.Steps == nil {
		return &noSteps
	}
	return pass.Steps
}

func isWrite(call *collector.Call) bool { return call.IsWrite() && !call.DryRun }

// stored reports whether a write changed the cluster. An Event only tells of a change.
func stored(call *collector.Call) bool {
	if !isWrite(call) || call.Object.Kind == "Event" {
		return false
	}
	return call.Outcome == schema.Applied || call.Outcome == schema.Discarded && len(call.Changed()) > 0
}

// ownershipConflicts are the fields over which an Apply was refused.
func ownershipConflicts(call *collector.Call) []schema.FieldCause {
	if call.Outcome != schema.Conflict {
		return nil
	}
	return where(notes(call).Failure.Causes, func(c schema.FieldCause) bool {
		return c.Manager != "" || c.Type == "FieldManagerConflict"
	})
}

func lostVersion(call *collector.Call) bool {
	return call.Outcome == schema.Conflict && len(ownershipConflicts(call)) == 0
}

// readsKind reports whether a reconcile looked at any object of a kind, or may have.
func readsKind(pass *collector.Reconcile, kind string) bool {
	for read := range pass.Reads.All() {
		if read.Kind == kind || read.Verb == "more" {
			return true
		}
	}
	return slices.ContainsFunc(pass.Calls, func(c *collector.Call) bool { return !c.IsWrite() && c.Object.Kind == kind })
}
