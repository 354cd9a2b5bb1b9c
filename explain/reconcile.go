package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

// reconcileLines bounds the calls and steps that are shown of one reconcile.
const reconcileLines = 12

// tellReconcile says why a reconcile ran, what it read, what it did and what came of it.
func (s *subject) tellReconcile(r *model.Reconcile) Entry {
	entry := Entry{Type: "reconcile", Controller: r.Controller, Summary: "reconcile", Failed: r.Error != "" || slices.ContainsFunc(r.Calls, (*model.Call).Troubled)}
	if !s.is(r.Object) {
		entry.Summary += " of " + r.Object.String()
	}
	add := func(label, text string) {
		if text != "" {
			entry.Details = append(entry.Details, rule.Detail{Label: label, Text: text})
		}
	}
	add("why", whyText(r))
	add("read", words.Some(series.Distinct(series.Map(slices.Collect(r.Reads.All()), words.Read))))
	for _, other := range r.Notes.Others {
		if s.is(r.Object) || s.is(other.Object) {
			add("others", fmt.Sprintf("%s: %s", other.Object, words.Others(other)))
		}
	}
	for _, missed := range r.Notes.Missed {
		add("stale", fmt.Sprintf("after our %s, %s", words.MissedWrite(missed), words.MissedRead(missed)))
	}
	doings := doingsOf(r)
	total := len(doings)
	if total > reconcileLines {
		// What failed, or is about the object, is what the reader came for.
		doings = series.First(series.Where(doings, func(d doing) bool { return d.failed || s.is(d.object) || s.is(r.Object) && d.stored }), reconcileLines)
	}
	for _, d := range doings {
		entry.Details = append(entry.Details, d.lines()...)
	}
	if more := int64(total-len(doings)) + r.Omitted; more > 0 {
		add("…", fmt.Sprintf("%d more calls and steps", more))
	}
	add("result", resultText(r))
	return entry
}

// doing is a call or a step of a reconcile.
type doing struct {
	at             model.Time
	object         *model.Object
	failed, stored bool
	lines          func() []rule.Detail
}

func doingsOf(r *model.Reconcile) []doing {
	var doings []doing
	step := func(span *model.Span, object *model.Object, label, text string) {
		doings = append(doings, doing{at: span.Start, object: object, lines: func() []rule.Detail { return []rule.Detail{{Label: label, Text: text}} }})
	}
	for _, p := range r.Steps.Pending {
		step(&p.Span, p.Object, "pending", fmt.Sprintf("%q on %s: %q → %q", p.Item, p.Object, p.Current, p.Desired))
	}
	for _, a := range r.Steps.Actions {
		step(&a.Span, a.Object, "action", strings.TrimSpace(fmt.Sprintf("%q on %s, %s: %s %s", a.Name, a.Object, words.Duration(a.Duration()), a.Result, a.Error)))
	}
	for _, schedule := range r.Steps.Schedules {
		label := "planned"
		if schedule.Held {
			label = "held"
		}
		step(&schedule.Span, schedule.Object, label, fmt.Sprintf("%s: %s", schedule.Object, words.Decision(schedule)))
	}
	for _, call := range r.Calls {
		label := "asked"
		if call.IsWrite() {
			label = "wrote"
		}
		doings = append(doings, doing{call.Start, call.Object, call.Troubled(), call.Landed(), func() []rule.Detail {
			return append([]rule.Detail{{Label: label, Text: callText(call)}}, callDetails(call)...)
		}})
	}
	slices.SortStableFunc(doings, func(a, b doing) int { return cmp.Compare(a.at, b.at) })
	return doings
}

func whyText(r *model.Reconcile) string {
	text := words.Some(series.Map(r.Triggers, func(t model.Trigger) string {
		switch {
		case t.Why == model.Retry && r.Waited > 0:
			return "retry after a backoff of " + words.Duration(r.Waited)
		case t.Why == model.Other:
			return "a source that is no informer"
		case t.Object.Name == "":
			return string(t.Why)
		case t.Why == model.Initial:
			return fmt.Sprintf("start-up list with %s%s", t.Object, words.AtVersion(t.Version))
		case t.Cause != nil && t.Cause.Controller == r.Controller:
			return fmt.Sprintf("our own %s of %s%s", t.Why, t.Object, words.AtVersion(t.Version))
		case t.Cause != nil && t.Cause.Controller != "":
			return fmt.Sprintf("%s of %s%s by controller %q", t.Why, t.Object, words.AtVersion(t.Version), t.Cause.Controller)
		}
		return fmt.Sprintf("%s of %s%s", t.Why, t.Object, words.AtVersion(t.Version))
	}))
	text = cmp.Or(text, "unknown")
	if r.QueueWait >= time.Millisecond {
		text += "; queued for " + words.Duration(r.QueueWait)
	}
	return text
}

func resultText(r *model.Reconcile) string {
	if r.Retries() && r.Next > 0 {
		return words.Result(r) + "; backoff " + words.Duration(r.Next)
	}
	return words.Result(r)
}

func callText(call *model.Call) string {
	text := words.Method(call) + " " + call.Object.String()
	if call.DryRun {
		text += " (dry run)"
	} else if call.Verb == model.Update && call.Patch != "" {
		text += " (sent as a patch)"
	}
	switch {
	case call.LostVersion():
		return text + ": conflict, lost to " + words.Rival(call.Notes.Rival)
	case call.Failed():
		return text + ": " + words.Failure(call)
	case call.Outcome == "":
		return text + words.AtVersion(call.Version)
	}
	return text + ": " + string(call.Outcome) + words.AtVersion(call.Version)
}

// callDetails have no labels, since they belong to the line before.
func callDetails(call *model.Call) []rule.Detail {
	var details []rule.Detail
	add := func(lead, text string) {
		if text != "" {
			details = append(details, rule.Detail{Text: lead + text})
		}
	}
	if changed := call.Changed(); len(changed) > 0 {
		add("stored ", words.Changes(changed))
	} else if call.Outcome != model.Discarded {
		add("sent ", words.Changes(call.Intent))
	}
	add("dropped ", words.Changes(call.Notes.Discarded))
	add("the other writer changed ", words.Changes(call.Notes.Rival.Changes))
	add("took over ", words.Some(series.Map(call.Notes.Takeovers, func(t model.Takeover) string { return t.Path + " from " + words.Writer(t.From) })))
	add("the server warned: ", words.Some(call.Notes.Warnings))
	if wait := call.Notes.Throttled; wait >= time.Millisecond {
		add("throttled for ", words.Duration(wait))
	}
	return details
}
