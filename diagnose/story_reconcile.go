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

// passLines bounds the calls and steps that are shown of one reconcile.
const passLines = 12

// tellPass says why a reconcile ran, what it read, what it did and what came of it.
func (s *subject) tellPass(pass *collector.Reconcile) Entry {
	entry := Entry{Type: "reconcile", Controller: pass.Controller, Summary: "reconcile", Failed: pass.Error != "" || slices.ContainsFunc(pass.Calls, troubled)}
	if !s.is(pass.Object) {
		entry.Summary += " of " + objectOf(pass.Object).String()
	}
	add := func(label, text string) {
		if text != "" {
			entry.Details = append(entry.Details, Detail{label, text})
		}
	}
	add("why", whyText(pass))
	add("read", some(distinct(texts(slices.Collect(pass.Reads.All()), readText))))
	for _, news := range passNotes(pass).News {
		if s.is(pass.Object) || s.is(news.Object) {
			add("news", fmt.Sprintf("%s: %s", news.Object, newsText(news)))
		}
	}
	for _, missed := range passNotes(pass).Missed {
		add("stale", fmt.Sprintf("after our %s, %s", missedWrite(missed), missedRead(missed)))
	}
	doings := doingsOf(pass)
	total := len(doings)
	if total > passLines {
		// What failed, or is about the object, is what the reader came for.
		doings = first(where(doings, func(d doing) bool { return d.failed || s.is(d.object) || s.is(pass.Object) && d.stored }), passLines)
	}
	for _, d := range doings {
		entry.Details = append(entry.Details, d.lines()...)
	}
	if more := int64(total-len(doings)) + pass.Omitted; more > 0 {
		add("…", fmt.Sprintf("%d more calls and steps", more))
	}
	add("result", resultText(pass))
	return entry
}

// doing is a call or a step of a reconcile.
type doing struct {
	at             collector.Time
	object         schema.Object
	failed, stored bool
	lines          func() []Detail
}

func doingsOf(pass *collector.Reconcile) []doing {
	var doings []doing
	step := func(span *collector.Span, object schema.Object, label, text string) {
		doings = append(doings, doing{at: span.Start, object: object, lines: func() []Detail { return []Detail{{label, text}} }})
	}
	for _, p := range steps(pass).Pending {
		step(&p.Span, p.Object, "pending", fmt.Sprintf("%q on %s: %q → %q", p.Item, p.Object, p.Current, p.Desired))
	}
	for _, a := range steps(pass).Actions {
		step(&a.Span, a.Object, "action", strings.TrimSpace(fmt.Sprintf("%q on %s, %s: %s %s", a.Name, a.Object, terminal.Duration(a.Duration()), a.Result, a.Error)))
	}
	for _, schedule := range steps(pass).Schedules {
		label := "planned"
		if schedule.Held {
			label = "held"
		}
		step(&schedule.Span, schedule.Object, label, fmt.Sprintf("%s: %s", schedule.Object, decision(schedule)))
	}
	for _, call := range pass.Calls {
		label := "asked"
		if call.IsWrite() {
			label = "wrote"
		}
		doings = append(doings, doing{call.Start, call.Object, troubled(call), stored(call), func() []Detail {
			return append([]Detail{{label, callText(call)}}, callDetails(call)...)
		}})
	}
	slices.SortStableFunc(doings, func(a, b doing) int { return cmp.Compare(a.at, b.at) })
	return doings
}

func whyText(pass *collector.Reconcile) string {
	text := some(texts(pass.Triggers, func(t schema.Trigger) string {
		switch {
		case t.Why == schema.Retry && pass.Waited > 0:
			return "retry after a backoff of " + terminal.Duration(pass.Waited)
		case t.Why == schema.Other:
			return "a source that is no informer"
		case t.Object.Name == "":
			return string(t.Why)
		case t.Why == schema.Initial:
			return fmt.Sprintf("start-up list with %s%s", t.Object, atVersion(t.Version))
		case t.Cause != nil && t.Cause.Controller == pass.Controller:
			return fmt.Sprintf("our own %s of %s%s", t.Why, t.Object, atVersion(t.Version))
		case t.Cause != nil && t.Cause.Controller != "":
			return fmt.Sprintf("%s of %s%s by controller %q", t.Why, t.Object, atVersion(t.Version), t.Cause.Controller)
		}
		return fmt.Sprintf("%s of %s%s", t.Why, t.Object, atVersion(t.Version))
	}))
	text = cmp.Or(text, "unknown")
	if pass.QueueWait >= time.Millisecond {
		text += "; queued for " + terminal.Duration(pass.QueueWait)
	}
	return text
}

func readText(read schema.Read) string {
	object := Object{read.Kind, read.Namespace, read.Name}
	switch {
	case read.Verb == "more":
		return fmt.Sprintf("%d further reads", read.Count)
	case read.Verb == schema.List && read.Selector != "":
		return fmt.Sprintf("%s (list %s)", terminal.Count(read.Count, read.Kind), read.Selector)
	case read.Verb == schema.List:
		return terminal.Count(read.Count, read.Kind) + " (list)"
	case read.Version == "":
		return object.String() + " (not found)"
	}
	return object.String() + atVersion(read.Version)
}

func resultText(pass *collector.Reconcile) string {
	if retries(pass) && pass.Next > 0 {
		return result(pass) + "; backoff " + terminal.Duration(pass.Next)
	}
	return result(pass)
}

func callText(call *collector.Call) string {
	text := method(call) + " " + call.Object.String()
	if call.DryRun {
		text += " (dry run)"
	} else if call.Verb == schema.Update && call.Patch != "" {
		text += " (sent as a patch)"
	}
	switch {
	case lostVersion(call):
		return text + ": conflict, lost to " + rivalName(notes(call).Rival)
	case call.Failed():
		return text + ": " + failure(call)
	case call.Outcome == "":
		return text + atVersion(call.Version)
	}
	return text + ": " + string(call.Outcome) + atVersion(call.Version)
}

// callDetails have no labels, since they belong to the line before.
func callDetails(call *collector.Call) []Detail {
	var details []Detail
	add := func(lead, text string) {
		if text != "" {
			details = append(details, Detail{Text: lead + text})
		}
	}
	if changed := call.Changed(); len(changed) > 0 {
		add("stored ", listChanges(changed))
	} else if call.Outcome != schema.Discarded {
		add("sent ", listChanges(call.Intent))
	}
	add("dropped ", listChanges(notes(call).Discarded))
	add("the other writer changed ", listChanges(notes(call).Rival.Changes))
	add("took over ", some(texts(notes(call).Takeovers, func(t schema.Takeover) string { return t.Path + " from " + writer(t.From) })))
	add("the server warned: ", some(notes(call).Warnings))
	if wait := notes(call).Throttled; wait >= time.Millisecond {
		add("throttled for ", terminal.Duration(wait))
	}
	return details
}
