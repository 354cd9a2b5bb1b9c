package words

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/model"
)

// Chain gives each link with its reason, from the top.
func Chain(chain []model.Link) string {
	return strings.Join(series.Map(chain, func(l model.Link) string { return fmt.Sprintf("%s (%s)", l.Object, l.Reason) }), " → ")
}

// LastBefore gives the latest reconcile of a report's rollout that had started by then, or nil.
func LastBefore(report *model.Report) *model.Reconcile {
	for i := len(report.Rollout.Reconciles) - 1; i >= 0; i-- {
		if r := report.Rollout.Reconciles[i]; r.Start <= report.Start {
			return r
		}
	}
	return nil
}

// Unfinished says what is left of a rollout, apart from its chain.
func Unfinished(report *model.Report) string {
	if last := LastBefore(report); report.Left == model.LeftFailedReconcile && last != nil && !last.Succeeded() {
		return "the last reconcile " + Result(last)
	}
	return cmp.Or(report.Standing.Reason, string(report.Left))
}

// Next says whether, and when, the controller will run again.
func Next(report *model.Report) string {
	s, who := report.Standing, fmt.Sprintf("controller %q", report.Controller)
	due := "no reconcile is due"
	switch s.Next {
	case "":
		if report.External {
			return "a recording made from outside does not show what will wake " + who + "."
		}
		return "the recording does not show what will wake " + who + "."
	case model.NextRunning:
		return who + " is reconciling it."
	case model.NextQueued:
		return who + " has it queued, and is short of a worker."
	case model.NextTimer:
		due = "its timer is due in " + Duration(s.Due)
	case model.NextRetry:
		if due = "it retries after a backoff"; s.Due > 0 {
			due = "it retries in " + Duration(s.Due)
		}
	}
	switch {
	case s.Wakes == "" && s.Next == model.NextNothing:
		return who + " has no reconcile due; only an event will wake it."
	case s.Wakes == "":
		return who + ": " + due + "."
	case s.Wakes == model.Unwatched:
		return fmt.Sprintf("%s does not watch %s, so a change there will not wake it; %s.", who, s.Chain[0].Object.Kind, due)
	case s.Wakes == model.Ignored:
		return fmt.Sprintf("%s watches %s, and that event queued nothing; %s.", who, s.Chain[0].Object.Kind, due)
	}
	return fmt.Sprintf("%s is woken when the %s changes; %s.", who, cmp.Or(s.Watched, s.Chain[0].Object.Kind), due)
}

// Sequel says how a rollout went on after one of its reports. It is empty where the recording does not go on.
func Sequel(report *model.Report) string {
	switch rollout := report.Rollout; {
	case rollout.Ending == model.Superseded:
		return "a newer generation took its place"
	case rollout.Ending == model.Converged, rollout.Ending == model.Deleted:
		return "it finished " + Duration(rollout.End.Sub(report.Start)) + " later"
	case report != series.Last(rollout.Reports):
		return "it moved on"
	}
	return ""
}

var counts = regexp.MustCompile(`\b\d+( of |/)\d+\b`)

// Cause leaves out of a reason the counts that differ between objects which share it.
func Cause(reason string) string { return counts.ReplaceAllString(reason, "") }

// Process says when one ran, and what became of its leadership.
func Process(p *model.Process) string {
	text := fmt.Sprintf("%s of %s, from %s to %s", p.ID, cmp.Or(p.Service, "the operator"), p.Start.UTC().Format(time.TimeOnly), p.End.UTC().Format(time.TimeOnly))
	switch {
	case p.Started == nil:
	case p.Started.Lease == "":
		text += ", with no leader election"
	case p.Elected != 0:
		text += fmt.Sprintf(", elected on lease %s at %s", p.Started.Lease, p.Elected.UTC().Format(time.TimeOnly))
	default:
		text += ", a standby for lease " + p.Started.Lease
	}
	if p.Error != "" {
		text += ", ended by: " + p.Error
	}
	return text
}

// Read gives what one read found.
func Read(read model.Read) string {
	object := model.Object{Kind: read.Kind, Namespace: read.Namespace, Name: read.Name}
	switch {
	case read.Verb == model.More:
		return fmt.Sprintf("%d further reads", read.Count)
	case read.Verb == model.List && read.Selector != "":
		return fmt.Sprintf("%s (list %s)", Count(read.Count, read.Kind), read.Selector)
	case read.Verb == model.List:
		return Count(read.Count, read.Kind) + " (list)"
	case read.Version == "":
		return object.String() + " (not found)"
	}
	return object.String() + AtVersion(read.Version)
}
