package dashboards

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

func describe(e event) sighting {
	s := sighting{at: e.Start, length: e.Duration(), title: e.record.SpanName(), source: e.Span}
	s.lane.Writer = cmp.Or(e.controller, "outside a reconcile")
	switch r := e.record.(type) {
	case *schema.Convergence:
		s.is(convergences, "convergence "+string(r.Ending), r.Object, string(r.Ending))
		s.fact("Counts", fmt.Sprintf("%s, %s, %s", terminal.Count(r.Reconciles, "reconcile"),
			terminal.Count(r.Writes, "write"), terminal.Count(r.Conflicts, "conflict")))
		s.fact("Work left", r.Left)
	case *schema.Reconcile:
		s.is(reconciles, "reconcile", r.Object, string(r.Result))
		s.fact("Woken by", list(r.Triggers, func(t schema.Trigger) string { return string(t.Why) + " " + t.Object.String() }))
		s.wait("Queue wait", r.QueueWait)
		s.wait("Runs again in", r.Next)
		s.failure(r.Error)
	case *schema.Call:
		s.call(r)
	case *schema.Action:
		s.is(actions, "action", r.Object, string(r.Result))
		s.failure(r.Error)
	case *schema.Pending:
		s.is(steps, "step", r.Object, r.Item)
		s.fact("Current", r.Current)
		s.fact("Desired", r.Desired)
	case *schema.Schedule:
		s.is(steps, "step", r.Object, r.Decision)
		s.fact("Policy", r.Policy)
		s.fact("Reason", r.Reason)
	case *schema.Stall:
		s.is(stalls, "stall", r.Object, r.In)
		s.fact("Cause", r.Cause)
		s.fact("Workers held by", list(r.Holders, func(h schema.Holder) string { return h.Object.String() }))
		s.fact("Code", r.Site)
	case *schema.Informer:
		s.is(calls, "read", r.Object, terminal.Count(r.Objects, "object"))
		s.fact("Code", r.Site)
	case *schema.Filtered:
		s = changeBy("", r.Object, r.Changes, e.Start, e.Span)
		s.fact("Event", "filtered: it queued nothing in "+r.Controller)
	}
	return s
}

func (s *sighting) call(c *schema.Call) {
	look := "read"
	switch {
	case c.Failed() && !c.Harmless(), c.Outcome == schema.Discarded:
		look = "failed"
	case c.Outcome == schema.Applied:
		look = "applied"
	}
	s.is(calls, look, c.Object, string(c.Outcome))
	if c.Patch != "" {
		s.fact("Sent as", c.Patch+" patch")
	}
	s.fact("You changed", list(c.Intent, changeText))
	if notes := c.Notes; notes != nil {
		s.fact("They changed", list(notes.Rival.Changes, func(c schema.Change) string { return c.Path }))
		s.fact("Rival", cmp.Or(notes.Rival.Manager, string(notes.Rival.Relation)))
		s.fact("Discarded", list(notes.Discarded, changeText))
		s.fact("Taken over", list(notes.Takeovers, func(t schema.Takeover) string { return t.Path + " from " + t.From }))
		s.fact("Warnings", strings.Join(notes.Warnings, "\n"))
		s.wait("Throttled", notes.Throttled)
		if c.Outcome != schema.Conflict {
			s.fact("Reason", notes.Failure.Reason)
		}
	}
	s.fact("Code", c.Site)
}

// rivalOf gives the change that got in before a write, unless it is ours and so has its own span.
func rivalOf(e event, _ *subject) []sighting {
	c, isCall := e.record.(*schema.Call)
	if !isCall || c.Notes == nil || c.Notes.Rival.Relation != schema.Outsider {
		return nil
	}
	rival := c.Notes.Rival
	s := changeBy(rival.Manager, c.Object, rival.Changes, e.Start.Add(-rival.Before), e.Span)
	s.change = c.Object.String() + "@" + cmp.Or(rival.Version, e.ID.String())
	s.look = "rival"
	s.fact("Through", rival.Subresource)
	s.fact("Met by", c.SpanName()+": "+string(c.Outcome))
	return []sighting{s}
}

// newsOf gives the changes that a reconcile found on its arrival.
func newsOf(e event, of *subject) (news []sighting) {
	r, isReconcile := e.record.(*schema.Reconcile)
	if !isReconcile || r.Notes == nil {
		return nil
	}
	for _, n := range r.Notes.News {
		if n.Age > 0 && (n.Object.Named() == of.object || r.Object.Named() == of.object) {
			s := changeBy("", n.Object, n.Changes, e.Start.Add(-n.Age), e.Span)
			s.change = n.Object.String() + "@" + n.To
			s.fact("Event", string(n.Delivery))
			news = append(news, s)
		}
	}
	return news
}

func changeBy(manager string, object schema.Object, changed []schema.Change, at collector.Time, source *collector.Span) sighting {
	for _, change := range changed {
		manager = cmp.Or(manager, change.Manager)
	}
	manager = cmp.Or(manager, "unknown")
	s := sighting{lane: lane{manager, changes}, at: at, look: "change", title: manager + " wrote " + object.String(), source: source}
	s.fact("They changed", list(changed, changeText))
	return s
}

func (s *sighting) is(sort, look string, object schema.Object, result string) {
	s.lane.Sort, s.look = sort, look
	if result != "" {
		s.title += ": " + result
	}
	s.fact("Object", object.String())
}

func (s *sighting) fact(label, text string) {
	s.facts = append(s.facts, diagnose.Detail{Label: label, Text: text})
}

func (s *sighting) failure(message string) {
	if message != "" {
		s.look += " broken"
		s.fact("Error", message)
	}
}

func (s *sighting) wait(label string, d time.Duration) {
	if d > 0 {
		s.fact(label, terminal.Duration(d))
	}
}

func changeText(c schema.Change) string {
	// A fingerprint tells the reader nothing.
	if c.New == "" || strings.HasPrefix(c.New, "#") {
		return strings.TrimSpace(c.Path + " (" + string(c.Op) + ")")
	}
	return c.Path + " = " + c.New
}

// list gives the first few items, a line each.
func list[T any](items []T, text func(T) string) string {
	const few = 4
	var lines []string
	for _, item := range items[:min(len(items), few)] {
		lines = append(lines, strings.TrimSpace(text(item)))
	}
	if len(items) > few {
		lines = append(lines, fmt.Sprintf("and %d more", len(items)-few))
	}
	return strings.Join(lines, "\n")
}
