package diagnose

import (
	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// What a span without notes or steps has to say. Nothing writes to these.
var (
	noCallNotes schema.CallNotes
	noPassNotes schema.ReconcileNotes
	noSteps     collector.Steps
)

func notes(call *collector.Call) *schema.CallNotes {
	if call.Notes == nil {
		return &noCallNotes
	}
	return call.Notes
}

func passNotes(pass *collector.Reconcile) *schema.ReconcileNotes {
	if pass == nil || pass.Notes == nil {
		return &noPassNotes
	}
	return pass.Notes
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

// sameObject reports whether two objects of one name may be one, rather than one replacing the other.
func sameObject(a, b schema.Object) bool { return a.UID == b.UID || a.UID == "" || b.UID == "" }

// looks counts the reads in which a reconcile may have seen an object.
func looks(pass *collector.Reconcile, object schema.Object) (n int) {
	for read := range pass.Reads.All() {
		if read.Verb == "more" {
			n += read.Count
		} else if read.Kind == object.Kind && (read.Name == object.Name || read.Verb == schema.List) {
			n++
		}
	}
	return n
}
