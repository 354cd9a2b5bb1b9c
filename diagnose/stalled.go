package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var stalled = Rule{
	ID:    "stalled",
	Fault: "A reconcile hangs, or keys starve behind busy workers.",
	Evidence: `The operator reported a reconcile as overdue while it ran. That is proven where it never ended or ended
		in an error, and suspected where it succeeded in the end or the recording stops within five seconds. Or a
		key was overdue in the queue while the workers served the same other keys again and again, or it was
		overdue again and again; it is suspected where the key never ran, behind workers that are slow or
		whose keys all come straight back. The finding gives the call in flight, and who holds the workers.`,
	Healthy: `A start-up backlog that drains; time spent waiting for RequeueAfter or a backoff.`,
	Fix: `Give every outside call a deadline, and return RequeueAfter in place of sleeping or polling. A cached read
		waits for its informer, which needs the RBAC verbs "list" and "watch". Raise MaxConcurrentReconciles
		where the work is slow by nature.`,
	check:  checkStalled,
	causes: []string{"surprise-informer"},
}

const (
	// hang is how long a reconcile must run before the end of the recording is no excuse.
	hang = 5 * time.Second
	// interrupted is how long one that the end of the recording cut short must have run.
	interrupted = 1500 * time.Millisecond
	// queueJumps is how often one key must be served while another waits.
	queueJumps = 5
)

func checkStalled(ix *index) (faults []*fault) {
	type workers struct {
		process    *collector.Process
		controller string
	}
	for _, stalls := range groupBy(ix.Stalls, func(s *collector.Stall) workers { return workers{s.Process, s.Controller} }) {
		queued := where(stalls, func(s *collector.Stall) bool { return s.Queued })
		running := where(stalls, func(s *collector.Stall) bool { return !s.Queued })
		before := len(faults)
		for _, reports := range groupBy(running, func(s *collector.Stall) int64 { return s.Seq }) {
			if f := hung(slices.MaxFunc(reports, byLength), queued); f != nil {
				faults = append(faults, f)
			}
		}
		if len(faults) == before && len(queued) > 0 {
			faults = append(faults, cmp.Or(ix.starved(slices.MaxFunc(queued, byLength), queued), ix.starved(last(queued), queued)))
		}
	}
	return faults
}

func byLength(a, b *collector.Stall) int { return cmp.Compare(a.Duration(), b.Duration()) }

func hung(stall *collector.Stall, queued []*collector.Stall) *fault {
	// Whatever runs at shutdown is reported, however young.
	if stall.Duration() < interrupted && stall.Cause == "" && afterwards(&stall.Span) < grace {
		return nil
	}
	f := newFault(Proven, stall.Controller, stall.Object)
	f.cite(&stall.Span)
	f.Site, f.variant, f.Lost = stall.Site, stall.In, stall.Duration()
	ending := "the recording holds no end to it"
	if pass := stall.Reconcile; pass != nil {
		f.citePasses(pass)
		f.Lost, ending = pass.Duration(), "then it "+result(pass)
	}
	recovered := stall.Reconcile != nil && succeeded(stall.Reconcile) && afterwards(&stall.Reconcile.Span) >= grace
	if recovered && f.Lost < hang && stall.Cause != "" {
		return nil // its permission came a moment late
	}
	if recovered || stall.Cause == "" && f.Lost < hang {
		f.Confidence = Suspected
	}
	f.Summary = fmt.Sprintf("A reconcile hung for %s in %s; %s.", terminal.Duration(f.Lost), inFlight(stall.In), ending)
	f.Fix = "give the call a deadline with context.WithTimeout, and return RequeueAfter in place of waiting inside Reconcile."
	if stall.Cause != "" {
		f.detail("Cause", "its informer cannot list: "+stall.Cause)
		f.Fix = `a cached read waits for an informer over the whole kind: grant "list" and "watch" on it, or read it through the manager's APIReader.`
	}
	waiting := stall.Waiting
	for _, behind := range first(queued, nearby) {
		if behind.Start < stall.End && behind.End > stall.Start {
			waiting = max(waiting, behind.Waiting, 1)
			f.concern(behind.Object)
		}
	}
	if waiting > 0 {
		f.detail("Behind it", terminal.Count(waiting, "key")+" waiting for a worker")
	}
	return f
}

func inFlight(in string) string { return cmp.Or(in, "the reconciler's own code") }

// starved tells a queue that is not served from a backlog that drains, by one of its reports.
func (ix *index) starved(stall *collector.Stall, queued []*collector.Stall) *fault {
	type wait struct {
		object schema.Object
		start  collector.Time
	}
	waits := groupBy(queued, func(s *collector.Stall) wait { return wait{s.Object.Named(), s.Start} })
	keys := len(groupBy(queued, func(s *collector.Stall) schema.Object { return s.Object.Named() }))

	from := sort.Search(len(ix.Reconciles), func(i int) bool { return ix.Reconciles[i].Start >= stall.Start })
	to := sort.Search(len(ix.Reconciles), func(i int) bool { return ix.Reconciles[i].Start > stall.End })
	served := where(ix.Reconciles[from:to], func(p *collector.Reconcile) bool {
		return p.Process == stall.Process && p.Controller == stall.Controller && !shutDown(p)
	})
	hog := commonest(served, requestOf)
	passes := ix.requests.of(request{stall.Process, stall.Controller, stall.Object.Namespace, stall.Object.Name})
	drained := len(passes) > 0 && last(passes).Start >= stall.End || !wholeSince(&stall.Span)

	// A queue cannot drain where every key comes back sooner than the others are served.
	treadmill := len(served) >= again && !slices.ContainsFunc(served, func(p *collector.Reconcile) bool { return p.Next == 0 || 2*p.Next > stall.Duration() })

	confidence := Proven
	switch slowHolder := slices.ContainsFunc(stall.Holders, func(h schema.Holder) bool { return h.For >= lasting }); {
	case len(hog) >= queueJumps && (!drained || len(waits) > keys), len(waits) > 2*keys:
	case !drained && (slowHolder || treadmill):
		confidence = Suspected
	default:
		return nil
	}
	f := newFault(confidence, stall.Controller, stall.Object)
	f.cite(&stall.Span)
	f.citePasses(hog...)
	f.Count, f.Lost = len(waits), stall.Duration()
	f.Summary = fmt.Sprintf("The key waited %s for a worker, with %s in the queue.", terminal.Duration(f.Lost), terminal.Count(stall.Waiting, "key"))
	f.detail("Workers held by", holders(stall))
	if len(hog) > 1 {
		f.detail("Served meanwhile", fmt.Sprintf("%s, %s", objectOf(hog[0].Object), times(len(hog))))
	}
	f.Fix = "raise MaxConcurrentReconciles, and return RequeueAfter in place of waiting inside Reconcile."
	return f
}

func holders(stall *collector.Stall) string {
	return some(texts(stall.Holders, func(h schema.Holder) string {
		return fmt.Sprintf("%s (%s in %s)", objectOf(h.Object), terminal.Duration(h.For), inFlight(h.In))
	}))
}
