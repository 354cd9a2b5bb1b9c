package compare

import (
	"cmp"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/model"
)

// Split says where the time of a convergence went. Each instant counts once, so the parts add up.
type Split struct {
	// Action includes the calls made inside an action.
	Action    time.Duration `json:"actionNs"`
	API       time.Duration `json:"apiNs"`
	QueueWait time.Duration `json:"queueWaitNs"`
	Backoff   time.Duration `json:"backoffNs"`
	// Children is the wait for other objects to get ready, and Timer that for a RequeueAfter besides.
	Children time.Duration `json:"childrenNs"`
	Timer    time.Duration `json:"timerNs"`
	// Other is the reconciler's own code, and waiting for an event.
	Other time.Duration `json:"otherNs"`
}

// Part is one named share of a Split.
type Part struct {
	Name string
	Time time.Duration
}

// Parts lists s in the order in which it is shown.
func (s Split) Parts() []Part {
	return []Part{{"action", s.Action}, {"API", s.API}, {"queue wait", s.QueueWait}, {"backoff", s.Backoff}, {"children", s.Children}, {"timers", s.Timer}, {"other", s.Other}}
}

func (s *Split) add(t Split) {
	*s = Split{s.Action + t.Action, s.API + t.API, s.QueueWait + t.QueueWait, s.Backoff + t.Backoff, s.Children + t.Children, s.Timer + t.Timer, s.Other + t.Other}
}

func (s Split) over(count int) Split {
	n := time.Duration(count)
	return Split{s.Action / n, s.API / n, s.QueueWait / n, s.Backoff / n, s.Children / n, s.Timer / n, s.Other / n}
}

// activity is something that goes on during a convergence. Where several do, the first here counts.
type activity int

const (
	acting activity = iota
	calling
	reconciling
	queued
	waiting
	backingOff
	timing
	resting
)

// SplitOf says where a rollout's time went.
func SplitOf(rollout *model.Rollout) Split { return splitUntil(rollout, rollout.End) }

func splitUntil(c *model.Rollout, end model.Time) Split {
	type edge struct {
		at    model.Time
		what  activity
		delta int
	}
	edges := make([]edge, 0, 2+2*len(c.Calls)+6*len(c.Reconciles))
	during := func(what activity, from, to model.Time) {
		if from, to = max(from, c.Start), min(to, end); from < to {
			edges = append(edges, edge{from, what, 1}, edge{to, what, -1})
		}
	}
	during(resting, c.Start, c.End)
	for _, call := range c.Calls {
		during(calling, call.Start, call.End)
	}
	for _, wait := range c.Waits {
		if len(wait.Chain) > 0 && wait.Chain[0].Condition != model.Absent {
			during(waiting, wait.Start, wait.End)
		}
	}
	for i, reconcile := range c.Reconciles {
		if next := end; reconcile.Result == model.RequeueAfter {
			if i+1 < len(c.Reconciles) {
				next = c.Reconciles[i+1].Start
			}
			during(timing, reconcile.End, next)
		}
		ready := reconcile.Start.Add(-reconcile.QueueWait)
		during(backingOff, ready.Add(-reconcile.Waited), ready)
		during(queued, ready, reconcile.Start)
		during(reconciling, reconcile.Start, reconcile.End)
		for _, action := range reconcile.Steps.Actions {
			during(acting, action.Start, action.End)
		}
		// No later reconcile reports the backoff in which the recording ended.
		if i == len(c.Reconciles)-1 && reconcile.Result != model.RequeueAfter {
			during(backingOff, reconcile.End, reconcile.End.Add(reconcile.Next))
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.at, b.at) })

	var (
		open  [resting + 1]int
		spent [resting + 1]time.Duration
	)
	for i, e := range edges {
		if what := slices.IndexFunc(open[:], func(n int) bool { return n > 0 }); what >= 0 {
			spent[what] += e.at.Sub(edges[i-1].at)
		}
		open[e.what] += e.delta
	}
	return Split{spent[acting], spent[calling], spent[queued], spent[backingOff], spent[waiting], spent[timing], spent[reconciling] + spent[resting]}
}
