package compare

import (
	"cmp"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// Sample is one recording's convergences of one kind, or its spans of one name.
type Sample struct {
	Name   string `json:"-"`
	Time   Timing `json:"time"`
	Counts Counts `json:"counts"`
	// Split divides the mean time of a convergence. It is zero for a span name.
	Split Split `json:"split,omitzero"`
}

// busy leaves out "other", so that a kind that only waits for another is listed after it.
func (s Sample) busy() time.Duration { return s.Time.Total - s.Split.Other*time.Duration(s.Time.N) }

// Counts are totals over a Sample.
type Counts struct {
	Reconciles int64 `json:"reconciles"`
	Actions    int64 `json:"actions"`
	// ActedOn counts the objects that got an action, each once in a convergence.
	ActedOn   int64 `json:"actedOn"`
	Writes    int64 `json:"writes"`
	Conflicts int64 `json:"conflicts"`
}

// tally collects samples by name.
type tally map[string]*Sample

func (t tally) observe(name string, span *collector.Span, unfinished bool) *Sample {
	sample := t[name]
	if sample == nil {
		sample = &Sample{Name: name}
		t[name] = sample
	}
	sample.Time.times = append(sample.Time.times, Estimate{max(0, span.Duration()), unfinished})
	return sample
}

func (t tally) samples() map[string]Sample {
	samples := make(map[string]Sample, len(t))
	for name, sample := range t {
		sample.Time = newTiming(sample.Time.times)
		sample.Split = sample.Split.over(sample.Time.N)
		samples[name] = *sample
	}
	return samples
}

// kinds leaves idle convergences out: a resync of a thousand objects would bury six rollouts.
func kinds(rec *collector.Recording, kindOf func(*collector.Convergence) string) map[string]Sample {
	t := tally{}
	actedOn := map[schema.Object]bool{}
	for _, c := range rec.Convergences {
		if c.Ending == schema.Idle {
			continue
		}
		sample := t.observe(kindOf(c), &c.Span, c.Ending == schema.Unsettled)
		sample.Split.add(splitOf(c))
		clear(actedOn)
		for _, pass := range c.Passes {
			for _, action := range actionsOf(pass) {
				actedOn[action.Object.Named()] = true
			}
		}
		sample.Counts.ActedOn += int64(len(actedOn))
		sample.Counts.Reconciles += c.Reconciles
		sample.Counts.Actions += c.Actions
		sample.Counts.Writes += c.Writes
		sample.Counts.Conflicts += c.Conflicts
	}
	return t.samples()
}

// kindNamer names a convergence by its object's kind, so that a renamed controller still pairs up.
// The controller is added where one recording has several for that kind.
func kindNamer(recs ...*collector.Recording) func(*collector.Convergence) string {
	shared := map[string]bool{}
	for _, rec := range recs {
		first := map[string]string{}
		for _, c := range rec.Convergences {
			if c.External {
				continue
			}
			if controller, seen := first[c.Object.Kind]; !seen {
				first[c.Object.Kind] = c.Controller
			} else if controller != c.Controller {
				shared[c.Object.Kind] = true
			}
		}
	}
	return func(c *collector.Convergence) string {
		name := "converge " + cmp.Or(c.Object.Kind, c.Controller)
		if c.Object.Kind != "" && shared[c.Object.Kind] {
			name += " by " + c.Controller
		}
		if c.Ending == schema.Deleted || slices.ContainsFunc(c.Passes, func(p *collector.Reconcile) bool { return p.State.Deleting }) {
			name += " (deletion)"
		}
		return name
	}
}

func spans(rec *collector.Recording) map[string]Sample {
	t := tally{}
	for _, pass := range rec.Reconciles {
		name := pass.SpanName()
		if pass.Convergence != nil && pass.Convergence.Ending == schema.Idle {
			name += " (idle)"
		}
		counts := &t.observe(name, &pass.Span, false).Counts
		counts.Reconciles++
		for _, call := range pass.Calls {
			counts.addCall(call)
		}
		if pass.Steps == nil {
			continue
		}
		counts.Actions += int64(len(pass.Steps.Actions))
		for _, step := range pass.Steps.Actions {
			t.observe(step.SpanName(), &step.Span, false).Counts.Actions++
		}
		for _, step := range pass.Steps.Pending {
			t.observe(step.SpanName(), &step.Span, false)
		}
		for _, step := range pass.Steps.Schedules {
			t.observe(step.SpanName(), &step.Span, false)
		}
	}
	for _, call := range rec.Calls {
		t.observe(call.SpanName(), &call.Span, false).Counts.addCall(call)
	}
	for _, informer := range rec.Informers {
		t.observe(informer.SpanName(), &informer.Span, false)
	}
	return t.samples()
}

func (c *Counts) addCall(call *collector.Call) {
	if call.IsWrite() {
		c.Writes++
	}
	if call.Outcome == schema.Conflict {
		c.Conflicts++
	}
}

func actionsOf(pass *collector.Reconcile) []*collector.Action {
	if pass.Steps == nil {
		return nil
	}
	return pass.Steps.Actions
}
