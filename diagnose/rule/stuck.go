package rule

import (
	"time"

	"github.com/reconciletrace/reconciletrace/model"
)

// Stuck says why a rollout counts as stuck. It is empty for one that is in progress, however slowly.
type Stuck string

// The ways of being stuck.
const (
	// HasFailed means that it cannot finish without a change.
	HasFailed Stuck = "failed"
	// KeepsFailing means that its chain has shown a failure for Lasting.
	KeepsFailing Stuck = "failing"
	// NotWoken means that what it waited for has cleared, and no reconcile has come or is due.
	NotWoken Stuck = "not woken"
	// Asleep means that nothing is due, and that no change to what it waits for would wake it.
	Asleep Stuck = "asleep"
	// OutOfPatience means that nothing has moved for the whole Patience.
	OutOfPatience Stuck = "out of patience"
)

// wakeUp is longer than a watch event takes to start a reconcile.
const wakeUp = 2 * time.Second

// Stuck judges a rollout by one of its reports alone.
func (f *Facts) Stuck(report *model.Report) Stuck {
	s, blocker := report.Standing, report.Standing.Blocker()
	// Only a reconcile can bring the status up to date.
	needsWaking := s.Next == model.NextNothing && (report.Left == model.LeftNotReady || report.Left == model.LeftBehind) && s.Condition != model.Running
	switch {
	case s.Failed:
		return HasFailed
	case s.Failing >= Lasting:
		return KeepsFailing
	case needsWaking && blocker.Condition == model.Cleared && (s.Still >= wakeUp || report.Stopped && s.Still >= wakeUp/4):
		return NotWoken
	case needsWaking && len(s.Chain) == 0 && (s.Still >= Lasting || report.Stopped && s.Still >= wakeUp):
		return Asleep
	case needsWaking && s.Wakes == model.Unwatched && blocker.Condition != model.Unattended && s.Still >= Lasting:
		return Asleep
	case s.Still >= f.Patience && blocker.Condition != model.Running && s.Condition != model.Running:
		return OutOfPatience
	}
	return ""
}

// StuckReports gives, for each rollout that was ever stuck in a way that matches, those of its reports.
func (f *Facts) StuckReports(match func(*model.Report, Stuck) bool) (all [][]*model.Report) {
	for _, rollout := range f.Recording.Rollouts {
		var stuck []*model.Report
		for _, report := range rollout.Reports {
			if why := f.Stuck(report); why != "" && match(report, why) {
				stuck = append(stuck, report)
			}
		}
		if len(stuck) > 0 {
			all = append(all, stuck)
		}
	}
	return all
}

// InReports starts a fault that consists of one rollout's being stuck, and takes its place from the last report.
func InReports(confidence Confidence, reports ...*model.Report) *Fault {
	last := reports[len(reports)-1]
	f := On(confidence, last.Controller, last.Object)
	f.Reported = true
	f.Cite(&last.Span)
	since := reports[0].Start.Add(-max(reports[0].Standing.Failing, reports[0].Standing.Still))
	f.Cost(max(since, last.Rollout.Start), last.End)
	// A fault that ended as this one began is not its cause.
	if f.During.From = min(since.Add(time.Second), reports[0].Start); last.Standing.Failed {
		f.During.From = last.Rollout.Start
	}
	for _, link := range last.Standing.Chain {
		f.Concern(link.Object)
	}
	return f
}
