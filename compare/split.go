package compare

import (
	"cmp"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// Split says where the time of a convergence went. Each instant counts once, so the parts add up.
type Split struct {
	// Action includes the calls made inside an action.
	Action    time.Duration `json:"actionNs"`
	API       time.Duration `json:"apiNs"`
	QueueWait time.Duration `json:"queueWaitNs"`
	Backoff   time.Duration `json:"backoffNs"`
	// Other is the reconciler's own code, and waiting for an event or a timer.
	Other time.Duration `json:"otherNs"`
}

// Part is one named share of a Split.
type Part struct {
	Name string
	Time time.Duration
}

// Parts lists s in the order in which it is shown.
func (s Split) Parts() []Part {
	return []Part{{"action", s.Action}, {"API", s.API}, {"queue wait", s.QueueWait}, {"backoff", s.Backoff}, {"other", s.Other}}
}

func (s *Split) add(t Split) {
	*s = Split{s.Action + t.Action, s.API + t.API, s.QueueWait + t.QueueWait, s.Backoff + t.Backoff, s.Other + t.Other}
}

func (s Split) over(count int) Split {
	n := time.Duration(count)
	return Split{s.Action / n, s.API / n, s.QueueWait / n, s.Backoff / n, s.Other / n}
}

// activity is something that goes on during a convergence. Where several do, the first here counts.
type activity int

const (
	acting activity = iota
	calling
	reconciling
	queued
	backingOff
	resting
)

func splitOf(c *collector.Convergence) Split {
	type edge struct {
		at    collector.Time
		what  activity
		delta int
	}
	edges := make([]edge, 0, 2+2*len(c.Calls)+6*len(c.Passes))
	during := func(what activity, from, to collector.Time) {
		if from, to = max(from, c.Start), min(to, c.End); from < to {
			edges = append(edges, edge{from, what, 1}, edge{to, what, -1})
		}
	}
	during(resting, c.Start, c.End)
	for _, call := range c.Calls {
		during(calling, call.Start, call.End)
	}
	for i, pass := range c.Passes {
		ready := pass.Start.Add(-pass.QueueWait)
		during(backingOff, ready.Add(-pass.Waited), ready)
		during(queued, ready, pass.Start)
		during(reconciling, pass.Start, pass.End)
		for _, action := range actionsOf(pass) {
			during(acting, action.Start, action.End)
		}
		// No later reconcile reports the backoff in which the recording ended.
		if i == len(c.Passes)-1 && pass.Result != schema.RequeueAfter {
			during(backingOff, pass.End, pass.End.Add(pass.Next))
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
	return Split{spent[acting], spent[calling], spent[queued], spent[backingOff], spent[reconciling] + spent[resting]}
}
