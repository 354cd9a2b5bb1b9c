// Package explain tells one object's story, across controllers, processes and restarts.
package explain

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/model"
)

// Story is one object's timeline across controllers, processes and restarts. It holds
// strings as recorded.
type Story struct {
	Object   diagnose.Object `json:"object"`
	Timeline []Entry         `json:"timeline"`
	// Earlier counts the entries that were left off the start of Timeline.
	Earlier int `json:"earlierEntries,omitempty"`
	// Findings are those that concern the object.
	Findings []diagnose.Finding `json:"findings"`
	// Waiting is what the object waits for when the recording ends, and empty where it is at rest.
	Waiting []Wait   `json:"waitingFor"`
	Notes   []string `json:"notes,omitempty"`
}

// Entry is one step of a Story.
type Entry struct {
	Time     time.Time     `json:"time"`
	Duration time.Duration `json:"durationNs,omitempty"`
	// Type is "reconcile", "call" (outside a reconcile), "filtered", "stalled", "ending" (of a
	// rollout), "process" (another one starts), "gap", or "repeats" for entries that were folded.
	Type       string        `json:"type"`
	Controller string        `json:"controller,omitempty"`
	Summary    string        `json:"summary"`
	Failed     bool          `json:"failed,omitempty"`
	Details    []rule.Detail `json:"details,omitempty"`
	// Span is the entry's own, where it has one.
	Span rule.Evidence `json:"span,omitzero"`
}

// Options shape a Story. The zero value gives one of readable length.
type Options struct {
	// All keeps every entry: repeats are not folded, and the start of a long timeline is not cut.
	All bool
}

const (
	storyEntries = 100
	// maxListed bounds the objects and the keys that are looked into.
	maxListed = 32
	// foldedRepeats is the shortest run of like entries that is folded.
	foldedRepeats = 5
)

// Object tells the story of the one object that a selector names. Where there is none, the error
// gives the nearest names.
func Object(recording *model.Recording, selector diagnose.Selector, opts Options) (Story, error) {
	object, err := resolve(recording, selector)
	if err != nil {
		return Story{}, err
	}
	subject := newSubject(rule.NewFacts(recording, 0), object)
	story := Story{Object: object, Timeline: []Entry{}, Waiting: subject.waits()}
	story.Findings = diagnose.Run(recording, diagnose.Options{Objects: []diagnose.Selector{diagnose.Selector(object)}}).Findings

	moments := subject.moments()
	if !opts.All {
		moments = foldRepeats(moments)
		story.Earlier = max(0, len(moments)-storyEntries)
	}
	for _, m := range moments[story.Earlier:] {
		entry := m.tell()
		entry.Time = m.at.UTC()
		story.Timeline = append(story.Timeline, entry)
	}
	if slices.ContainsFunc(recording.Processes, func(p *model.Process) bool { return p.External }) {
		story.Notes = append(story.Notes, "A recording made from outside shows calls, and no reconciles, timers or filtered events.")
	}
	if latest := subject.latest(); latest != nil && !latest.Process.Whole(latest.Start, latest.Process.End) && !latest.Key.Complete(latest.Start, latest.Process.End) {
		story.Notes = append(story.Notes, "Spans are missing after the last entry, so the object may have moved on.")
	}
	return story, nil
}

// subject is an object and the spans that have to do with it.
type subject struct {
	facts    *rule.Facts
	object   diagnose.Object
	involved []*model.Reconcile
	calls    []*model.Call // outside any reconcile
	stalls   []*model.Stall
	filtered []*model.Filtered
}

func newSubject(facts *rule.Facts, object diagnose.Object) *subject {
	s := &subject{facts: facts, object: object}
	read := strings.TrimSuffix(string(model.Read{Verb: model.Get, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name, Version: "0"}.Append(nil)), "0")
	s.involved = series.Where(facts.Recording.Reconciles, func(p *model.Reconcile) bool { return s.is(p.Object) || s.handledBy(p) })
	if len(s.involved) == 0 {
		s.involved = series.Where(facts.Recording.Reconciles, func(p *model.Reconcile) bool { return strings.Contains(string(p.Reads), read) })
	}
	s.calls = series.Where(facts.Recording.Calls, func(c *model.Call) bool {
		return c.Reconcile == nil && (s.is(c.Object) || c.Rollout != nil && s.is(c.Rollout.Object))
	})
	s.stalls = series.Where(facts.Recording.Stalls, func(stall *model.Stall) bool {
		return s.is(stall.Object)
	})

	// An event matters where it is about the object, or about what its last reconciles read.
	watched, controllers := map[diagnose.Object]bool{object: true}, map[string]bool{}
	for _, r := range s.lastReconciles() {
		controllers[r.Controller] = true
		for read := range r.Reads.All() {
			if s.is(r.Object) {
				watched[diagnose.Object{Kind: read.Kind, Namespace: read.Namespace, Name: read.Name}] = true
			}
		}
	}
	s.filtered = series.Where(facts.Recording.Filtered, func(e *model.Filtered) bool {
		return watched[diagnose.ObjectOf(e.Object)] && (len(controllers) == 0 || controllers[e.Controller])
	})
	return s
}

// is matches by name alone a request whose controller never revealed its kind.
func (s *subject) is(o *model.Object) bool {
	return o.Name == s.object.Name && o.Namespace == s.object.Namespace && (o.Kind == s.object.Kind || o.Kind == "")
}

func (s *subject) handledBy(r *model.Reconcile) bool {
	for o := range handled(r) {
		if s.is(o) {
			return true
		}
	}
	return false
}

// handled yields the objects that a reconcile called about, made a step on, or was woken by.
func handled(r *model.Reconcile) iter.Seq[*model.Object] {
	return func(yield func(*model.Object) bool) {
		_ = slices.ContainsFunc(r.Calls, func(c *model.Call) bool { return !yield(c.Object) }) ||
			slices.ContainsFunc(r.Triggers, func(t model.Trigger) bool { return !yield(t.Object) }) ||
			slices.ContainsFunc(r.Steps.Pending, func(p *model.Pending) bool { return !yield(p.Object) }) ||
			slices.ContainsFunc(r.Steps.Actions, func(a *model.Action) bool { return !yield(a.Object) })
	}
}

// lastReconciles gives the latest reconcile of each request that had to do with the object, in the
// latest process that made one.
func (s *subject) lastReconciles() []*model.Reconcile {
	var latest []*model.Reconcile
	for _, reconciles := range series.GroupBy(s.involved, func(r *model.Reconcile) [3]string {
		return [3]string{r.Controller, r.Key.Namespace, r.Key.Name}
	}) {
		if whole := s.facts.Reconciles(series.Last(reconciles).Key); len(whole) > 0 {
			latest = append(latest, series.Last(whole))
		}
	}
	return latest
}

func (s *subject) latest() *model.Span {
	switch {
	case len(s.involved) > 0 && (len(s.calls) == 0 || series.Last(s.involved).Start > series.Last(s.calls).Start):
		return &series.Last(s.involved).Span
	case len(s.calls) > 0:
		return &series.Last(s.calls).Span
	}
	return nil
}
