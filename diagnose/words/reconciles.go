package words

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/model"
)

// Result completes "the reconcile …".
func Result(r *model.Reconcile) string {
	switch r.Result {
	case model.Done:
		return "returned success"
	case model.RequeueAfter:
		return "asked to run again in " + Duration(r.Next)
	case model.Requeue:
		return "asked for a retry"
	case model.Terminal:
		return "failed for good: " + r.Error
	case model.Panicked:
		return strings.TrimSuffix("panicked: "+r.Error, ": ")
	}
	return "failed: " + r.Error
}

// Outcomes tells how some reconciles ended: "3 reconciles in 2s; the last returned …".
func Outcomes(reconciles []*model.Reconcile) string {
	last := series.Last(reconciles)
	return fmt.Sprintf("%s in %s; the last %s", Count(len(reconciles), "reconcile"), Duration(last.End.Sub(reconciles[0].Start)), Result(last))
}

// Others says what happened to an object, and who did it.
func Others(change model.OthersChange) string {
	switch {
	case change.To == "":
		return "deleted"
	case change.From == "":
		return "created"
	}
	return ChangesBy(change.Changes)
}

// MissedWrite describes the write that a cached read did not show.
func MissedWrite(m model.Missed) string { return m.Verb + " " + m.Object.String() + AtVersion(m.Wrote) }

// MissedRead describes that read.
func MissedRead(m model.Missed) string {
	saw := "did not hold it"
	if m.Saw != "" {
		saw = "still saw version " + m.Saw
	}
	return fmt.Sprintf("a cached %s %s later %s", m.Read, Duration(m.Lag), saw)
}

// Decision describes a "schedule write" step.
func Decision(schedule *model.Schedule) string {
	text := fmt.Sprintf("decision %q", schedule.Decision)
	if schedule.Policy != "" {
		text += fmt.Sprintf(" under policy %q", schedule.Policy)
	}
	if schedule.Reason != "" {
		text += ": " + schedule.Reason
	}
	return text
}

// HoldUp says what a reconcile did about an item instead of writing it.
func HoldUp(r *model.Reconcile, item *model.Pending) (reason string, explained bool) {
	for _, schedule := range r.Steps.Schedules {
		if schedule.Object.SameName(item.Object) {
			return Decision(schedule), true
		}
	}
	for _, action := range r.Steps.Actions {
		switch {
		case !action.Object.SameName(item.Object):
		case action.Result == model.Done:
			return fmt.Sprintf("nothing: action %q succeeds, and no write records that", action.Name), true
		default:
			return fmt.Sprintf("action %q, which fails: %s", action.Name, action.Error), true
		}
	}
	return "unknown: no trace.Schedule call names it, and the reconcile " + Result(r), false
}

// InFlight says where an overdue reconcile is.
func InFlight(in string) string { return cmp.Or(in, "the reconciler's own code") }

// Holders lists the reconciles that occupy the workers.
func Holders(stall *model.Stall) string {
	return Some(series.Map(stall.Holders, func(h model.Holder) string {
		return fmt.Sprintf("%s (%s in %s)", h.Object, Duration(h.For), InFlight(h.In))
	}))
}
