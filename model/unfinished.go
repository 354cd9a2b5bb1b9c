package model

import (
	"cmp"
	"slices"
)

// Unfinished gives how each object stood last with each controller, where its rollout had not finished.
func (r *Recording) Unfinished() (reports []*Report) {
	type job struct {
		controller string
		object     Object
	}
	var lasts []*Rollout
	for _, key := range r.Keys {
		if n := len(key.Rollouts); n > 0 {
			lasts = append(lasts, key.Rollouts[n-1])
		}
	}
	if len(r.Processes) > 1 {
		slices.SortStableFunc(lasts, func(a, b *Rollout) int { return cmp.Compare(b.End, a.End) })
		later := map[job]bool{}
		lasts = slices.DeleteFunc(lasts, func(rollout *Rollout) bool {
			j := job{rollout.Key.Controller, rollout.Object.Named()}
			defer func() { later[j] = true }()
			return later[j]
		})
	}
	for _, rollout := range lasts {
		switch failed, n := rollout.Standing != nil && rollout.Standing.Failed, len(rollout.Reports); {
		case rollout.Ending != Unsettled && !failed:
		case n > 0:
			reports = append(reports, rollout.Reports[n-1])
		case rollout.Process.Stopped == 0: // Otherwise its root span was lost.
			reports = append(reports, rollout.guess())
		}
	}
	return reports
}

// guess stands in for the reports of a rollout that ended too young for one, with its process.
func (r *Rollout) guess() *Report {
	report := r.lastReport(r)
	if report.Left = "the recording ends"; len(r.Reconciles) > 0 && r.Reconciles[len(r.Reconciles)-1].Error != "" {
		report.Left = LeftFailedReconcile
	}
	return report
}
