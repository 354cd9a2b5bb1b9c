package diagnose

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// Story is one object's timeline across controllers, processes and restarts. Like a Report, it
// holds strings as recorded.
type Story struct {
	Object   Object  `json:"object"`
	Timeline []Entry `json:"timeline"`
	// Earlier counts the entries that were left off the start of Timeline.
	Earlier int `json:"earlierEntries,omitempty"`
	// Findings are those that concern the object.
	Findings []Finding `json:"findings"`
	// Waiting is what the object waits for when the recording ends, and empty where it is at rest.
	Waiting []Wait   `json:"waitingFor"`
	Notes   []string `json:"notes,omitempty"`
}

// Entry is one step of a Story.
type Entry struct {
	Time     time.Time     `json:"time"`
	Duration time.Duration `json:"durationNs,omitempty"`
	// Type is "reconcile", "call" (outside a reconcile), "filtered", "stalled", "ending" (of a
	// convergence), "process" (another one starts), "gap", or "repeats" for entries that were folded.
	Type       string   `json:"type"`
	Controller string   `json:"controller,omitempty"`
	Summary    string   `json:"summary"`
	Failed     bool     `json:"failed,omitempty"`
	Details    []Detail `json:"details,omitempty"`
	// Span is the entry's own, where it has one.
	Span Evidence `json:"span,omitzero"`
}

// StoryOptions shape a Story. The zero value gives one of readable length.
type StoryOptions struct {
	// All keeps every entry: repeats are not folded, and the start of a long timeline is not cut.
	All bool
}

const (
	storyEntries = 100
	// foldedRepeats is the shortest run of like entries that is folded.
	foldedRepeats = 5
)

// Explain tells the story of the one object that a selector names. Where there is none, the error
// gives the nearest names.
func Explain(recording *collector.Recording, selector Selector, opts StoryOptions) (Story, error) {
	object, err := resolve(recording, selector)
	if err != nil {
		return Story{}, err
	}
	ix := newIndex(recording)
	subject := newSubject(ix, object)
	story := Story{Object: object, Timeline: []Entry{}, Waiting: subject.waits()}
	story.Findings, _ = ix.findings(Options{Objects: []Selector{Selector(object)}})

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
	if slices.ContainsFunc(recording.Processes, func(p *collector.Process) bool { return p.External }) {
		story.Notes = append(story.Notes, "A recording made from outside shows calls, and no reconciles, timers or filtered events.")
	}
	if latest := subject.latest(); latest != nil && !wholeSince(latest) {
		story.Notes = append(story.Notes, "Spans are missing after the last entry, so the object may have moved on.")
	}
	return story, nil
}

// subject is an object and the spans that have to do with it.
type subject struct {
	*index
	object   Object
	involved []*collector.Reconcile
	calls    []*collector.Call // outside any reconcile
	stalls   []*collector.Stall
	filtered []*collector.Filtered
}

func newSubject(ix *index, object Object) *subject {
	s := &subject{index: ix, object: object}
	read := strings.TrimSuffix(string(schema.Read{Verb: schema.Get, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name, Version: "0"}.Append(nil)), "0")
	s.involved = where(ix.Reconciles, func(p *collector.Reconcile) bool { return s.is(p.Object) || s.handledBy(p) })
	if len(s.involved) == 0 {
		s.involved = where(ix.Reconciles, func(p *collector.Reconcile) bool { return strings.Contains(string(p.Reads), read) })
	}
	s.calls = where(ix.Calls, func(c *collector.Call) bool {
		return c.Reconcile == nil && (s.is(c.Object) || c.Convergence != nil && s.is(c.Convergence.Object))
	})
	s.stalls = where(ix.Stalls, func(stall *collector.Stall) bool {
		return s.is(stall.Object) && (stall.Queued || stall.Reconcile == nil || stall.Duration() >= interrupted)
	})

	// An event matters where it is about the object, or about what its last reconciles read.
	watched, controllers := map[Object]bool{object: true}, map[string]bool{}
	for _, pass := range s.lastPasses() {
		controllers[pass.Controller] = true
		for read := range pass.Reads.All() {
			if s.is(pass.Object) {
				watched[Object{read.Kind, read.Namespace, read.Name}] = true
			}
		}
	}
	s.filtered = where(ix.Filtered, func(e *collector.Filtered) bool {
		return watched[objectOf(e.Object)] && (len(controllers) == 0 || controllers[e.Controller])
	})
	return s
}

// is matches by name alone a request whose controller never revealed its kind.
func (s *subject) is(o schema.Object) bool {
	return o.Name == s.object.Name && o.Namespace == s.object.Namespace && (o.Kind == s.object.Kind || o.Kind == "")
}

func (s *subject) handledBy(pass *collector.Reconcile) bool {
	for o := range handled(pass) {
		if s.is(o) {
			return true
		}
	}
	return false
}

// handled yields the objects that a reconcile called about, made a step on, or was woken by.
func handled(pass *collector.Reconcile) iter.Seq[schema.Object] {
	return func(yield func(schema.Object) bool) {
		_ = slices.ContainsFunc(pass.Calls, func(c *collector.Call) bool { return !yield(c.Object) }) ||
			slices.ContainsFunc(pass.Triggers, func(t schema.Trigger) bool { return !yield(t.Object) }) ||
			slices.ContainsFunc(steps(pass).Pending, func(p *collector.Pending) bool { return !yield(p.Object) }) ||
			slices.ContainsFunc(steps(pass).Actions, func(a *collector.Action) bool { return !yield(a.Object) })
	}
}

// lastPasses gives the latest reconcile of each request that had to do with the object, in the
// latest process that made one.
func (s *subject) lastPasses() []*collector.Reconcile {
	var latest []*collector.Reconcile
	for _, passes := range groupBy(s.involved, func(p *collector.Reconcile) request {
		r := requestOf(p)
		r.process = nil
		return r
	}) {
		if whole := s.requests.of(requestOf(last(passes))); len(whole) > 0 {
			latest = append(latest, last(whole))
		}
	}
	return latest
}

func (s *subject) latest() *collector.Span {
	switch {
	case len(s.involved) > 0 && (len(s.calls) == 0 || last(s.involved).Start > last(s.calls).Start):
		return &last(s.involved).Span
	case len(s.calls) > 0:
		return &last(s.calls).Span
	}
	return nil
}
