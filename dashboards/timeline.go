package dashboards

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/model"
)

// What the timelines of one recording hold at most. The objects that come first get the most spans.
const (
	maxObjects  = 100
	spanBudget  = 12000
	fewestSpans = 40
)

// timelines is the data that html/timeline.js draws.
type timelines struct {
	Objects []timeline `json:"objects"`
	// Total counts the recording's objects, shown or not.
	Total int `json:"total"`
	// Facts are shared by the marks, which repeat each other a great deal.
	Facts []rule.Detail `json:"facts"`

	origin    model.Time
	factIndex map[rule.Detail]int
	// places finds the findings' evidence by span id.
	places map[string]*place
}

// timeline is what happened to one object, and what its own reconciles did.
type timeline struct {
	Name  string `json:"name"`
	Lanes []lane `json:"lanes"`
	Marks []mark `json:"marks"`
	// Focus is the mark to open on.
	Focus int `json:"focus"`
	// Omitted counts the spans before and after the period shown.
	Omitted int `json:"omitted"`
}

// place is a span's mark.
type place struct {
	Object, Mark int
	Title        string
}

// event is a span of any type.
type event struct {
	*model.Span
	record model.Record
	// controller is set apart since a step span does not name its own.
	controller string
}

// interest ranks an event: a timeline opens on its first of the highest rank.
type interest int

const (
	dull interest = iota
	wrote
	acted
	failed
	// evidence is the least of the findings' spans. Earlier ones rank higher.
	evidence
)

// subject is an object that may get a timeline.
type subject struct {
	object   model.Object
	interest interest
	spans    int
	focus    *model.Span
	events   []event
}

func newTimelines(rec *model.Recording, findings []diagnose.Finding) *timelines {
	cited := citations(findings)
	subjects := map[model.Object]*subject{}
	for object, e := range events(rec) {
		s := subjects[object]
		if s == nil {
			s = &subject{object: object, focus: e.Span}
			subjects[object] = s
		}
		s.spans++
		if rank := max(cited[e.ID], e.interest()); rank > s.interest {
			s.interest, s.focus = rank, e.Span
		}
	}
	// An object shares its most telling span with the request that wrote it. The narrower view comes first.
	chosen := slices.SortedFunc(maps.Values(subjects), func(a, b *subject) int {
		if a.interest != b.interest {
			return cmp.Compare(b.interest, a.interest)
		}
		if a.spans != b.spans && a.interest >= evidence {
			return cmp.Compare(a.spans, b.spans)
		} else if a.spans != b.spans {
			return cmp.Compare(b.spans, a.spans)
		}
		return cmp.Compare(a.object.String()+a.object.Group, b.object.String()+b.object.Group)
	})
	chosen = chosen[:min(len(chosen), maxObjects)]
	for _, s := range chosen {
		s.events = make([]event, 0, s.spans)
	}
	for object, e := range events(rec) {
		if s := subjects[object]; s.events != nil {
			s.events = append(s.events, e)
		}
	}

	t := &timelines{Total: len(subjects), origin: rec.Start, factIndex: map[rule.Detail]int{}, places: map[string]*place{}}
	left := spanBudget
	for _, s := range chosen {
		s.keep(max(fewestSpans, left/4), cited)
		left -= len(s.events)
		t.add(s, cited)
	}
	return t
}

func citations(findings []diagnose.Finding) map[trace.SpanID]interest {
	cited := map[trace.SpanID]interest{}
	rank := evidence
	for _, finding := range slices.Backward(findings) {
		for _, span := range slices.Backward(finding.Evidence) {
			if id, err := trace.SpanIDFromHex(span.SpanID); err == nil {
				cited[id] = rank
				rank++
			}
		}
	}
	return cited
}

func (e event) interest() interest {
	switch r := e.record.(type) {
	case *model.Call:
		if r.Failed() && !r.Harmless() || r.Outcome == model.Discarded {
			return failed
		}
		if r.IsWrite() {
			return wrote
		}
	case *model.Action:
		return acted
	case *model.Reconcile:
		if r.Error != "" {
			return failed
		}
	case *model.Stall:
		return failed
	}
	return dull
}

// keep cuts s down to a run of events around its focus, and the evidence wherever it lies.
func (s *subject) keep(limit int, cited map[trace.SpanID]interest) {
	slices.SortStableFunc(s.events, func(a, b event) int { return cmp.Compare(a.Start, b.Start) })
	focus := slices.IndexFunc(s.events, func(e event) bool { return e.Span == s.focus })
	from := max(0, min(focus-limit/4, len(s.events)-limit))
	var kept []event
	for i, e := range s.events {
		if i >= from && i < from+limit || cited[e.ID] > 0 {
			kept = append(kept, e)
		}
	}
	s.events = kept
}

// events yields each span once for each object on whose timeline it belongs.
func events(rec *model.Recording) iter.Seq2[model.Object, event] {
	return func(yield func(model.Object, event) bool) {
		more := true
		emit := func(object *model.Object, e event) { more = more && yield(object.Named(), e) }
		// A span under a request belongs to both. It reports whether they differ.
		under := func(request, object *model.Object, e event) bool {
			emit(request, e)
			apart := object.Name != "" && object.Named() != request.Named()
			if apart {
				emit(object, e)
			}
			return apart
		}
		for _, c := range rec.Rollouts {
			if c.Ending != model.Idle {
				emit(c.Object, event{&c.Span, c, c.Controller})
			}
		}
		touched := map[model.Object]bool{}
		for _, reconcile := range rec.Reconciles {
			whole := event{&reconcile.Span, reconcile, reconcile.Controller}
			emit(reconcile.Object, whole)
			clear(touched)
			child := func(span *model.Span, record model.Record, object *model.Object) {
				if under(reconcile.Object, object, event{span, record, reconcile.Controller}) && !touched[object.Named()] {
					touched[object.Named()] = true
					emit(object, whole)
				}
			}
			for _, call := range reconcile.Calls {
				child(&call.Span, call, call.Object)
			}
			for _, step := range reconcile.Steps.Pending {
				child(&step.Span, step, step.Object)
			}
			for _, step := range reconcile.Steps.Actions {
				child(&step.Span, step, step.Object)
			}
			for _, step := range reconcile.Steps.Schedules {
				child(&step.Span, step, step.Object)
			}
		}
		for _, call := range rec.Calls {
			if e := (event{&call.Span, call, call.Controller}); call.Reconcile == nil && call.Rollout != nil {
				under(call.Rollout.Object, call.Object, e)
			} else if call.Reconcile == nil {
				emit(call.Object, e)
			}
		}
		for _, stall := range rec.Stalls {
			emit(stall.Object, event{&stall.Span, stall, stall.Controller})
		}
		for _, informer := range rec.Informers {
			emit(informer.Object, event{&informer.Span, informer, informer.Controller})
		}
		for _, filtered := range rec.Filtered {
			emit(filtered.Object, event{&filtered.Span, filtered, filtered.Controller})
		}
	}
}
