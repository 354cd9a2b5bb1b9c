package rules

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var stalled = rule.Rule{
	ID:    "stalled",
	Fault: "A reconcile hangs, or keys starve behind busy workers.",
	Evidence: `The operator reports overdue work while it is still stuck. One slow reconcile is no fault, so it counts
		only where it then failed, ran several times longer than StallAfter's default, waited for an informer that
		cannot list, or was still overdue at shutdown. A waiting key counts where the queue is not draining: the
		workers keep serving the same other keys, the key is overdue again and again, or every key comes straight
		back. The finding gives the call in flight, and who holds the workers.`,
	Healthy: `One slow call that succeeds; a start-up backlog that drains; time spent waiting for RequeueAfter or a backoff.`,
	Fix: `Give every outside call a deadline, and return RequeueAfter in place of sleeping or polling. A cached read
		waits for its informer, which needs the RBAC verbs "list" and "watch". Raise MaxConcurrentReconciles
		where the work is slow by nature.`,
	Severity: rule.Blocking,
	Check:    checkStalled,
	Causes:   []string{"surprise-informer"},
}

const (
	// hang is the age of a reconcile's third report by default. A slow call to a cloud ends sooner.
	hang = 20 * time.Second
	// hogging is how often one key is served during another's wait. A new object takes two or three turns.
	hogging = 5
)

func checkStalled(facts *rule.Facts) (faults []*rule.Fault) {
	type workers struct {
		process    *model.Process
		controller string
	}
	for _, stalls := range series.GroupBy(facts.Recording.Stalls, func(s *model.Stall) workers { return workers{s.Process, s.Controller} }) {
		queued := series.Where(stalls, func(s *model.Stall) bool { return s.Queued })
		running := series.Where(stalls, func(s *model.Stall) bool { return !s.Queued })
		var found []*rule.Fault
		for _, reports := range series.GroupBy(running, func(s *model.Stall) int64 { return s.Seq }) {
			if f := hung(reports, queued); f != nil {
				found = append(found, f)
			}
		}
		for i := len(queued) - 1; len(found) == 0 && i >= max(0, len(queued)-nearby); i-- {
			if f := starved(facts, queued[i], queued); f != nil {
				found = append(found, f)
			}
		}
		faults = append(faults, found...)
	}
	return faults
}

func hung(reports, queued []*model.Stall) *rule.Fault {
	stall := slices.MaxFunc(reports, func(a, b *model.Stall) int { return cmp.Compare(a.End, b.End) })
	r, end := stall.Reconcile, stall.End
	stopped := slices.ContainsFunc(reports, func(s *model.Stall) bool { return s.Stopped })
	f := rule.On(rule.Suspected, stall.Controller, stall.Object)
	switch {
	case stall.Cause != "" && (stopped || stall.Duration() >= rule.Lasting), r != nil && r.Error != "" && !r.Interrupted, stopped && stall.Duration() >= hang:
		f.Confidence = rule.Proven
	case !stopped && stall.Duration() < hang:
		return nil
	}
	f.Cite(&stall.Span)
	ending := "the recording holds no end to it"
	if r != nil {
		f.CiteReconciles(r)
		end, ending = r.End, "then it "+words.Result(r)
	}
	f.Cost(stall.Start, end)
	f.Site, f.Variant = stall.Site, stall.In
	f.Summary = fmt.Sprintf("A reconcile hung for %s in %s; %s.", words.Duration(end.Sub(stall.Start)), words.InFlight(stall.In), ending)
	f.Fix = "give the call a deadline with context.WithTimeout, and return RequeueAfter in place of waiting inside Reconcile."
	f.Detail("Waiting on", words.Chain(stall.Chain))
	if stall.Cause != "" {
		f.Detail("Cause", "its informer cannot list: "+stall.Cause)
		f.Fix = `a cached read waits for an informer over the whole kind: grant "list" and "watch" on it, or read it through the manager's APIReader.`
	}
	waiting := stall.Waiting
	for _, behind := range series.First(queued, nearby) {
		if behind.Start < stall.End && behind.End > stall.Start {
			waiting = max(waiting, behind.Waiting, 1)
			f.Concern(behind.Object)
		}
	}
	if waiting > 0 {
		f.Detail("Behind it", words.Count(waiting, "key")+" waiting for a worker")
	}
	return f
}

// starved tells a queue that is not served from a backlog that drains, by one of its reports.
func starved(facts *rule.Facts, stall *model.Stall, queued []*model.Stall) *rule.Fault {
	all := facts.Recording.Reconciles
	from := sort.Search(len(all), func(i int) bool { return all[i].Start >= stall.Start })
	to := sort.Search(len(all), func(i int) bool { return all[i].Start > stall.End })
	served := series.Where(all[from:to], func(r *model.Reconcile) bool { return r.Process == stall.Process && r.Controller == stall.Controller })
	var hogs []*model.Reconcile
	for _, same := range series.GroupBy(served, func(r *model.Reconcile) *model.Key { return r.Key }) {
		if len(same) >= hogging {
			hogs = append(hogs, same...)
		}
	}
	// The report's own count is used, since spans of the others may be missing.
	most := func(some []*model.Reconcile) bool { return len(some) >= again && 2*int64(len(some)) > stall.Finished }
	comeStraightBack := series.Where(served, func(r *model.Reconcile) bool { return r.Next > 0 && 2*r.Next <= stall.Duration() })
	waits := series.GroupBy(series.Where(queued, func(s *model.Stall) bool { return s.Key == stall.Key }), func(s *model.Stall) model.Time { return s.Start })

	f := rule.On(rule.Proven, stall.Controller, stall.Object)
	switch {
	case len(waits) >= again, most(hogs) && (stall.Stopped || stall.Duration() >= rule.Lasting):
	case stall.Stopped && most(comeStraightBack):
		f.Confidence = rule.Suspected
	default:
		return nil
	}
	f.Cite(&stall.Span)
	f.Cost(stall.Start, stall.End)
	f.Count = len(waits)
	f.Summary = fmt.Sprintf("The key waited %s for a worker, with %s in the queue.", words.Duration(stall.Duration()), words.Count(stall.Waiting, "key"))
	f.Detail("Workers held by", words.Holders(stall))
	if hog := series.Commonest(served, func(r *model.Reconcile) *model.Key { return r.Key }); len(hog) > 1 {
		f.CiteReconciles(hog...)
		f.Detail("Served meanwhile", fmt.Sprintf("%s, %s", hog[0].Object, words.Times(len(hog))))
	}
	f.Fix = "raise MaxConcurrentReconciles, and return RequeueAfter in place of waiting inside Reconcile."
	if stall.Initial > 1 && stall.Finished > 0 {
		f.Count = int(stall.Initial)
		f.Detail("Never reached", fmt.Sprintf("%s from the informer's first list, which the priority queue serves last, at priority -100", words.Count(stall.Initial, "object")))
		f.Fix = "keep the other keys from coming straight back, or return them at handler.LowPriority; or turn UsePriorityQueue off."
	}
	return f
}
