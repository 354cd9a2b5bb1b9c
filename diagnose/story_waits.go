package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

// Wait is one thing that an object waits for.
type Wait struct {
	// For is "worker", "reconcile" (one that hangs), "backoff", "timer", "event" (nothing is due, and
	// work is left), "filtered-event", "finalizer", "pending" or "status".
	For        string `json:"for"`
	Controller string `json:"controller,omitempty"`
	// Until is when a backoff or a timer ends.
	Until   time.Time `json:"until,omitzero"`
	Summary string    `json:"summary"`
}

func (s *subject) waits() []Wait {
	waits := []Wait{}
	passes := s.lastPasses()
	for _, pass := range first(passes, nearby) {
		// A request that only looks at an object which has its own controller waits for it, not the reverse.
		onlooker := !s.is(pass.Object) && slices.ContainsFunc(passes, func(p *collector.Reconcile) bool { return s.is(p.Object) }) &&
			!slices.ContainsFunc(pass.Calls, func(c *collector.Call) bool { return s.is(c.Object) && troubled(c) }) &&
			!slices.ContainsFunc(steps(pass).Schedules, func(d *collector.Schedule) bool { return s.is(d.Object) })
		if pass.Gone || onlooker {
			continue
		}
		for _, wait := range append(s.itemWaits(pass), s.queueWait(pass)...) {
			if !s.is(pass.Object) {
				wait.Summary = "through " + objectOf(pass.Object).String() + ", " + wait.Summary
			}
			waits = append(waits, wait)
		}
	}
	// ran is when each controller last looked: whatever came before that has been seen.
	ran := map[string]collector.Time{}
	for _, pass := range passes {
		ran[pass.Controller] = max(ran[pass.Controller], pass.Start)
	}
	for _, reports := range groupBy(s.stalls, func(stall *collector.Stall) string { return stall.Controller }) {
		switch stall := slices.MaxFunc(reports, func(a, b *collector.Stall) int { return cmp.Compare(a.End, b.End) }); {
		case stall.End <= ran[stall.Controller]:
		case stall.Queued:
			waits = append(waits, Wait{For: "worker", Controller: stall.Controller, Summary: "a busy worker: " + stallText(stall)})
		case stall.Reconcile == nil || afterwards(&stall.Reconcile.Span) < grace:
			waits = append(waits, Wait{For: "reconcile", Controller: stall.Controller, Summary: stallText(stall)})
		}
	}
	for _, events := range groupBy(s.filtered, func(e *collector.Filtered) [2]string { return [2]string{e.Controller, e.Object.String()} }) {
		if event := last(events); event.Start > ran[event.Controller] {
			waits = append(waits, Wait{For: "filtered-event", Controller: event.Controller, Summary: "a wake-up: " + filteredText(event) + "; no reconcile has seen it"})
		}
	}
	return append(waits, s.stateWaits(passes)...)
}

// itemWaits gives the items that a reconcile left pending.
func (s *subject) itemWaits(pass *collector.Reconcile) (waits []Wait) {
	for _, item := range steps(pass).Pending {
		written := slices.ContainsFunc(pass.Calls, func(c *collector.Call) bool { return c.Object.Named() == item.Object.Named() && stored(c) })
		if len(waits) < passLines && !written && (s.is(item.Object) || s.is(pass.Object)) {
			summary := fmt.Sprintf("%q on %s to go from %q to %q", item.Item, item.Object, item.Current, item.Desired)
			if reason, held := holdUp(pass, item); held {
				summary += "; " + reason
			}
			waits = append(waits, Wait{For: "pending", Controller: pass.Controller, Summary: summary})
		}
	}
	return waits
}

// queueWait says when a request runs next, unless it is at rest.
func (s *subject) queueWait(pass *collector.Reconcile) []Wait {
	wait := Wait{Controller: pass.Controller}
	due := pass.End.Add(pass.Next)
	failed := where(pass.Calls, func(c *collector.Call) bool {
		return troubled(c) && c.IsWrite() && !excusable(c) && (s.is(c.Object) || s.is(pass.Object)) && !s.madeUpFor(c)
	})
	switch {
	case pass.Result == schema.Terminal:
		wait.For, wait.Summary = "event", "a new event: the last reconcile "+result(pass)
	case pass.Result == schema.RequeueAfter:
		wait.For, wait.Until = "timer", due.UTC()
		wait.Summary = fmt.Sprintf("a timer until %s (RequeueAfter %s)", clock(due), terminal.Duration(pass.Next))
	case pass.Result != schema.Done && pass.Next > 0:
		wait.For, wait.Until = "backoff", due.UTC()
		wait.Summary = fmt.Sprintf("a backoff until %s (%s): the last reconcile %s", clock(due), terminal.Duration(pass.Next), result(pass))
	case pass.Result != schema.Done:
		wait.For, wait.Summary = "backoff", "a backoff of unknown length: the last reconcile "+result(pass)
	case len(failed) > 0:
		wait.For, wait.Summary = "event", "a new event: no reconcile is due, since the last one returned success"
	default:
		return nil
	}
	if len(failed) > 0 {
		wait.Summary += "; " + callText(last(failed))
	}
	return []Wait{wait}
}

// stateWaits reads the latest known state of the object itself.
func (s *subject) stateWaits(passes []*collector.Reconcile) (waits []Wait) {
	var seen *collector.Reconcile
	for _, pass := range passes {
		if s.is(pass.Object) && (pass.Version != "" || pass.Gone) && (seen == nil || pass.Start > seen.Start) {
			seen = pass
		}
	}
	var state schema.State
	var since collector.Time
	if seen != nil {
		state, since = seen.State, seen.Start
	}
	finalizers := passNotes(seen).Finalizers
	var failed *collector.Call
	for _, call := range s.Calls {
		switch {
		case call.Start < since || !s.is(call.Object) || !isWrite(call):
		case call.Failed():
			failed = call
		default:
			failed = nil
			if call.Version != "" && call.Verb != schema.Delete {
				state = call.State
			}
			finalizers = where(finalizers, func(f schema.Finalizer) bool { return !touches(call.Intent, finalizerPath(f.Name)) })
		}
	}
	for _, f := range finalizers {
		whose := "added by " + writer(f.Manager)
		if f.Ours {
			whose += ", which is this operator"
		}
		waits = append(waits, Wait{For: "finalizer", Summary: fmt.Sprintf("the removal of finalizer %q, %s", f.Name, whose)})
	}
	if state.Behind() && !state.Deleting {
		waits = append(waits, Wait{For: "status", Summary: fmt.Sprintf("its status to reach generation %d; it describes %d", state.Generation, state.Observed)})
	}
	if failed != nil && failed.Reconcile == nil && troubled(failed) && !excusable(failed) {
		waits = append(waits, Wait{For: "event", Controller: failed.Controller, Summary: "a retry of its last write: " + callText(failed)})
	}
	return waits
}
