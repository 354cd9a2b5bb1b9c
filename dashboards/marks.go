package dashboards

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/model"
)

// lane is one row of a timeline: one sort of thing that one writer does.
type lane struct {
	Writer string `json:"writer"`
	Sort   string `json:"sort"`
}

// The sorts of lane, from the top.
const (
	convergences = "convergence"
	reconciles   = "reconciles"
	stalls       = "stalls"
	steps        = "steps"
	actions      = "actions"
	calls        = "API calls"
	changes      = "other writer"
)

var laneOrder = []string{convergences, reconciles, stalls, steps, actions, calls, changes}

// mark is a span, or another writer's change. Times are milliseconds into the recording.
type mark struct {
	Lane   int     `json:"lane"`
	At     float64 `json:"at"`
	Length float64 `json:"length,omitempty"`
	// Look is a class in html/style.css.
	Look  string `json:"look"`
	Title string `json:"title"`
	// Facts index timelines.Facts.
	Facts []int `json:"facts,omitempty"`
	// TraceID and SpanID name the span, or for a change the span that saw it.
	TraceID string `json:"trace"`
	SpanID  string `json:"span"`
}

// draft is a mark in the making.
type draft struct {
	lane        lane
	at          model.Time
	length      time.Duration
	look, title string
	facts       []rule.Detail
	// change identifies another writer's change, which several spans may have seen.
	change string
	source *model.Span
}

func (t *timelines) add(s *subject, cited map[trace.SpanID]interest) {
	var (
		drafts []draft
		seen   = map[string]bool{}
	)
	for _, e := range s.events {
		drafts = append(drafts, describe(e))
	}
	// Rivals come first: what a write met is dated and named better than what a reconcile heard.
	for _, others := range []func(event, *subject) []draft{rivalOf, othersOf} {
		for _, e := range s.events {
			for _, other := range others(e, s) {
				if !seen[other.change] {
					seen[other.change], drafts = true, append(drafts, other)
				}
			}
		}
	}
	slices.SortStableFunc(drafts, func(a, b draft) int { return cmp.Compare(a.at, b.at) })

	line := timeline{Name: clip(s.object.String()), Lanes: lanesOf(drafts), Omitted: s.spans - len(s.events)}
	for i, draft := range drafts {
		m := t.mark(draft, line.Lanes)
		line.Marks = append(line.Marks, m)
		if draft.change != "" {
			continue
		}
		if draft.source == s.focus {
			line.Focus = i
		}
		if cited[draft.source.ID] > 0 && t.places[m.SpanID] == nil {
			t.places[m.SpanID] = &place{len(t.Objects), i, fmt.Sprintf("%s, %.2fs", m.Title, m.At/1000)}
		}
	}
	t.Objects = append(t.Objects, line)
}

// lanesOf keeps each of our controllers' lanes together, and puts other writers last.
func lanesOf(drafts []draft) []lane {
	var lanes []lane
	for _, s := range drafts {
		if !slices.Contains(lanes, s.lane) {
			lanes = append(lanes, s.lane)
		}
	}
	key := func(l lane) string {
		if l.Sort == changes {
			return "other " + l.Writer
		}
		return "controller " + l.Writer
	}
	slices.SortFunc(lanes, func(a, b lane) int {
		return cmp.Or(cmp.Compare(key(a), key(b)), slices.Index(laneOrder, a.Sort)-slices.Index(laneOrder, b.Sort))
	})
	return lanes
}

func (t *timelines) mark(s draft, lanes []lane) mark {
	milliseconds := func(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
	m := mark{
		Lane: slices.Index(lanes, s.lane), At: milliseconds(s.at.Sub(t.origin)), Length: milliseconds(s.length),
		Look: s.look, Title: clip(s.title), TraceID: s.source.TraceID.String(), SpanID: s.source.ID.String(),
	}
	for _, fact := range s.facts {
		if fact.Text = clip(fact.Text); fact.Text == "" {
			continue
		}
		if _, known := t.factIndex[fact]; !known {
			t.factIndex[fact], t.Facts = len(t.Facts), append(t.Facts, fact)
		}
		m.Facts = append(m.Facts, t.factIndex[fact])
	}
	return m
}

// clip bounds a recorded text, and with it the page.
func clip(text string) string {
	const longest = 400
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest]) + "…"
	}
	return text
}
