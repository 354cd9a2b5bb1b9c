package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var throttled = Rule{
	ID:    "throttled",
	Fault: "The client's rate limiter, or 429 answers, dominate a convergence.",
	Evidence: `More than half of a convergence, not counting time in the queue, went to waiting for the client's rate
		limiter or waiting out 429s, and a controller lost half a second or more that way. The finding gives that
		wait against the server's time, and the calls that waited most.`,
	Healthy: `The burst at start-up, when every object is reconciled at once with a few calls each.`,
	Fix: `Make fewer calls: read from the cache and skip writes that change nothing. Raise QPS and Burst in the
		rest.Config, or set QPS to -1 and leave it to the server's priority and fairness. For 429s, give the
		operator a FlowSchema with more seats.`,
	check:  checkThrottled,
	causes: []string{"stalled"},
}

const (
	noticeableWait = 500 * time.Millisecond
	// startUp is the time in which an operator meets the objects that were waiting for it.
	startUp = 2 * time.Second
	// A start-up burst is many objects with few calls each.
	burstObjects = 10
	burstCalls   = 5
)

func waited(calls []*collector.Call) (total time.Duration) {
	for _, call := range calls {
		total += notes(call).Throttled
	}
	return total
}

func checkThrottled(ix *index) (faults []*fault) {
	dominated := where(ix.Convergences, func(c *collector.Convergence) bool {
		wait := waited(c.Calls)
		if wait == 0 || len(c.Passes) == 0 {
			return false
		}
		length := last(c.Passes).End.Sub(c.Passes[0].Start)
		for _, pass := range c.Passes[1:] {
			length -= pass.QueueWait
		}
		return 2*wait > length
	})
	for _, slowed := range groupBy(dominated, func(c *collector.Convergence) string { return c.Controller }) {
		crowded := len(where(slowed, ix.atStartUp)) >= burstObjects
		slowed = where(slowed, func(c *collector.Convergence) bool { return !ix.atStartUp(c) || !burst(c, crowded) })
		var calls []*collector.Call
		for _, c := range slowed {
			calls = append(calls, c.Calls...)
		}
		if waited(calls) >= noticeableWait {
			faults = append(faults, throttling(slowed, calls))
		}
	}
	return faults
}

func (ix *index) atStartUp(c *collector.Convergence) bool {
	pass := c.Passes[0]
	passes := ix.requests.of(requestOf(pass))
	return (len(passes) == 0 || passes[0] == pass) && (triggeredBy(pass, schema.Initial) || c.Start.Sub(c.Process.Start) < startUp)
}

// burst reports whether a first convergence waited because of the others, rather than for its own calls.
func burst(c *collector.Convergence, crowded bool) bool {
	held, refusals := 0, int64(0)
	for _, call := range c.Calls {
		if refusals += notes(call).TooMany; notes(call).Throttled > 0 {
			held++
		}
	}
	if crowded {
		return held < burstCalls*burstCalls
	}
	return held < burstCalls && refusals < 2 || waited(c.Calls) < lasting
}

func throttling(slowed []*collector.Convergence, calls []*collector.Call) *fault {
	worst := slices.MaxFunc(slowed, func(a, b *collector.Convergence) int { return cmp.Compare(waited(a.Calls), waited(b.Calls)) })
	callers := groupBy(calls, func(c *collector.Call) [2]string { return [2]string{c.SpanName(), c.Site} })
	slices.SortStableFunc(callers, func(a, b []*collector.Call) int { return cmp.Compare(waited(b), waited(a)) })
	var total time.Duration
	var refusals int64
	for _, call := range calls {
		total += call.Duration()
		refusals += notes(call).TooMany
	}

	f := newFault(Proven, worst.Controller, worst.Object)
	f.citeCalls(where(callers[0], func(c *collector.Call) bool { return notes(c).Throttled > 0 })...)
	for _, c := range first(slowed, nearby) {
		f.concern(c.Object)
		f.cite(&c.Span)
	}
	f.Site, f.Count, f.Lost, f.wide = callers[0][0].Site, len(slowed), waited(calls), true
	what := "for the client's rate limiter"
	f.Fix = "make fewer calls, or raise QPS and Burst in the rest.Config; QPS -1 leaves it to the server's priority and fairness."
	if refusals > 0 {
		what = "after " + terminal.Count(refusals, "answer") + " of 429"
		f.Fix = "make fewer calls, or give the operator a FlowSchema and priority level with more seats."
	}
	f.Summary = fmt.Sprintf("%s waited %s %s, against %s at the server.", terminal.Count(len(slowed), "convergence"),
		terminal.Duration(f.Lost), what, terminal.Duration(max(0, total-f.Lost)))
	for _, same := range first(callers, again) {
		f.detail("Top caller", strings.TrimSpace(fmt.Sprintf("%s, %s, waited %s  %s", same[0].SpanName(), times(len(same)), terminal.Duration(waited(same)), same[0].Site)))
	}
	return f
}
