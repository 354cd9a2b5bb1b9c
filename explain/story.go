// Package explain tells one object's story, across controllers, processes and restarts.
package explain

import (
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/compare"
	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/model"
)

// Story is one object's timeline across controllers, processes and restarts. It holds
// strings as recorded.
type Story struct {
	Object diagnose.Object `json:"object"`
	// Unfinished are the rollouts of the object, and those that wait on it.
	Unfinished []diagnose.Unfinished `json:"unfinished"`
	// Finished is its last rollout that came to rest, if one did.
	Finished *Finished `json:"finished,omitempty"`
	Timeline []Entry   `json:"timeline"`
	// Earlier counts the entries that were left off the start of Timeline.
	Earlier int `json:"earlierEntries,omitempty"`
	// Findings are those that concern the object.
	Findings []diagnose.Finding `json:"findings"`
	// Waiting is what the object waits for when the recording ends, and empty where it is at rest.
	Waiting []Wait   `json:"waitingFor"`
	Notes   []string `json:"notes,omitempty"`

	all bool
}

// Finished says where a rollout's time went.
type Finished struct {
	Ending model.Ending `json:"outcome"`
	// Ready is the time until it was at rest, and Worked that until the operator's last work.
	Ready  time.Duration `json:"durationNs"`
	Worked time.Duration `json:"workedNs"`
	Split  compare.Split `json:"split"`
	// Longest is the chain of its longest wait.
	Longest string `json:"longestWait,omitempty"`
}

// Entry is one step of a Story.
type Entry struct {
	Time     time.Time     `json:"time"`
	Duration time.Duration `json:"durationNs,omitempty"`
	// Type is "reconcile", "call" (outside a reconcile), "filtered", "stalled", "wait", "ending" (of a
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
	// Patience is diagnose's.
	Patience time.Duration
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
	story := Story{Object: object, Timeline: []Entry{}, Waiting: subject.waits(), Finished: subject.finished(), all: opts.All}
	report := diagnose.Run(recording, diagnose.Options{Objects: []diagnose.Selector{diagnose.Selector(object)}, Patience: opts.Patience})
	story.Unfinished, story.Findings = report.Unfinished, report.Findings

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
