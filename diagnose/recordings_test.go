package diagnose_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/explain"
	"github.com/reconciletrace/reconciletrace/model"
)

// sketch builds a recording in memory, for what does not need a server: filters, order and size.
type sketch struct {
	spans   model.Spans
	process model.Process
	count   int
	now     model.Time
}

func (s *sketch) span(parent model.Span) model.Span {
	s.count++
	span := model.Span{TraceID: parent.TraceID, Parent: parent.ID, Start: s.now + 1, End: s.now.Add(10 * time.Millisecond), Process: &s.process}
	if binary.BigEndian.PutUint64(span.ID[:], uint64(s.count)); !parent.ID.IsValid() {
		copy(span.TraceID[:], span.ID[:])
	}
	s.now = span.End
	return span
}

// reconcile adds one of a Widget that its own write woke, with these calls.
func (s *sketch) reconcile(name string, calls ...model.Call) *model.Reconcile {
	widget := &model.Object{Kind: "Widget", Namespace: "default", Name: name}
	r := &model.Reconcile{
		Span: s.span(model.Span{}), Controller: "widget", Object: widget, Result: model.Done, Version: strconv.Itoa(s.count),
		Seq: int64(len(s.spans.Reconciles) + 1), Children: int64(len(calls)),
		Triggers: []model.Trigger{{Why: model.Updated, Object: widget, Cause: &model.Cause{Controller: "widget"}}},
	}
	for _, call := range calls {
		call.Span, call.Controller, call.BaseVersion, call.Version = s.span(r.Span), r.Controller, r.Version, cmp.Or(call.Version, r.Version)
		s.spans.Calls = append(s.spans.Calls, &call)
	}
	r.End, s.spans.Reconciles = s.now, append(s.spans.Reconciles, r)
	return r
}

// stopAfter has the process shut down in good order.
func (s *sketch) stopAfter(d time.Duration) {
	s.now = s.now.Add(d)
	for _, r := range s.spans.Reconciles {
		root := &model.Rollout{Span: s.span(model.Span{}), Controller: r.Controller, Object: r.Object, Ending: model.Unsettled, Counts: model.Counts{Reconciles: 1}}
		root.TraceID, root.Start = r.TraceID, r.Start
		s.spans.Rollouts = append(s.spans.Rollouts, root)
	}
	s.spans.Stopped = []*model.Stopped{{Span: s.span(model.Span{}), Reconciles: int64(len(s.spans.Reconciles))}}
}

func (s *sketch) recording() *model.Recording { return model.Assemble(s.spans) }

func update(name string, outcome model.Outcome, path string) model.Call {
	return model.Call{
		Verb: model.Update, Object: &model.Object{Kind: "Pod", Namespace: "default", Name: name}, Site: "pods.go:10", Locked: true,
		Outcome: outcome, Intent: model.Changes{{Path: path, Op: model.Add, New: "1"}}, AsIntended: outcome == model.Applied,
	}
}

// twoFaults has a lost race on two Pods, and no-op writes on a third.
func twoFaults() *model.Recording {
	var s sketch
	for range 5 {
		s.reconcile("cache", update("cache-0", model.Unchanged, "spec.dnsPolicy"))
		s.reconcile("db", update("db-0", model.Conflict, `metadata.labels["role"]`), update("db-1", model.Conflict, `metadata.labels["role"]`)).Result = model.Failed
	}
	return s.recording()
}

func TestFiltersAndOrder(t *testing.T) {
	for _, tc := range []struct {
		opts diagnose.Options
		want string
	}{
		{diagnose.Options{}, "lost-race db-0 10, no-op-write cache-0 5"},
		{diagnose.Options{Rules: []string{"no-op-write"}}, "no-op-write cache-0 5"},
		{diagnose.Options{Ignore: []string{"no-op-write"}}, "lost-race db-0 10"},
		{diagnose.Options{Objects: []diagnose.Selector{{Kind: "pod", Name: "db-1"}}}, "lost-race db-1 5"},
		{diagnose.Options{Objects: []diagnose.Selector{{Kind: "Widget", Namespace: "default", Name: "cache"}}}, "no-op-write cache-0 5"},
		{diagnose.Options{Namespace: "other"}, ""},
		{diagnose.Options{Controller: "other"}, ""},
	} {
		report := diagnose.Run(twoFaults(), tc.opts)
		var got []string
		for _, f := range report.Findings {
			got = append(got, fmt.Sprint(f.Rule, " ", f.Object.Name, " ", f.Count))
		}
		if strings.Join(got, ", ") != tc.want || len(got) < 2 && len(report.Notes) == 0 {
			t.Errorf("%+v: got %q with notes %q, want %q", tc.opts, got, report.Notes, tc.want)
		}
	}
}

func TestFromOutside(t *testing.T) {
	var s sketch
	root := &model.Rollout{Span: s.span(model.Span{}), Object: &model.Object{Kind: "Widget", Name: "db"}, External: true, Ending: model.Unsettled, Left: model.LeftFailedWrite}
	for version := range 6 {
		call := update("db-0", model.Conflict, "spec.x")
		call.Span, call.Controller, call.BaseVersion = s.span(root.Span), "operator", strconv.Itoa(version)
		root.Counts.AddCall(&call)
		s.spans.Calls = append(s.spans.Calls, &call)
	}
	root.End, s.spans.Rollouts = s.now, []*model.Rollout{root}
	recording := s.recording()
	report := diagnose.Run(recording, diagnose.Options{})
	if len(report.Findings) != 1 || !slices.Contains(report.NotChecked, "missed-wakeup") || slices.Contains(report.NotChecked, "lost-race") {
		t.Errorf("got:\n%s", render(t, report))
	}
	wantPhrases(t, render(t, storyOf(t, recording, "pod/db-0", explain.Options{})), "Update Pod default/db-0: conflict", "a retry of its last write")
}

func TestRecordingThatEndsTooSoon(t *testing.T) {
	var cut, whole sketch
	for _, s := range []*sketch{&cut, &whole} {
		s.reconcile("db", update("db-0", model.Conflict, "spec.x"))
	}
	if report := diagnose.Run(cut.recording(), diagnose.Options{}); len(report.Findings) > 0 {
		t.Errorf("the winning write may yet wake the controller, but got:\n%s", render(t, report))
	}
	whole.stopAfter(time.Minute)
	wantPhrases(t, render(t, diagnose.Run(whole.recording(), diagnose.Options{})), "swallowed-failure (proven)")
}

func TestLookup(t *testing.T) {
	for object, want := range map[string]string{
		"pod/db0":         "the nearest are Pod/default/db-0, ",
		"widgets/cache":   "the nearest are Widget/default/cache, ",
		"Pod/other/db-1":  "the nearest are Pod/default/db-1, ",
		"Widget":          "could be any of Widget/default/cache, Widget/default/db",
		"Pod//db-0":       "is not KIND/[NAMESPACE/]NAME",
		"Pod/\x1b[2Jdb-0": `no Pod/\x1b[2Jdb-0`,
	} {
		selector, err := diagnose.ParseSelector(object)
		if err == nil {
			_, err = explain.Object(twoFaults(), selector, explain.Options{})
		}
		wantPhrases(t, fmt.Sprint(err), want)
	}
}

func TestLongStory(t *testing.T) {
	var s sketch
	for i := range 300 {
		s.reconcile("db", update("db-0", model.Applied, fmt.Sprint("spec.f", i)))
	}
	recording := s.recording()
	short, all := storyOf(t, recording, "pod/db-0", explain.Options{}), storyOf(t, recording, "pod/db-0", explain.Options{All: true})
	if len(short.Timeline) != 100 || short.Earlier != 200 || len(all.Timeline) != 300 {
		t.Errorf("got %d entries after %d, and %d with All", len(short.Timeline), short.Earlier, len(all.Timeline))
	}
}

// shapes are the recordings in which a careless rule would go quadratic: one long series each.
var shapes = map[string]func(s *sketch, i int){
	"healthy": func(s *sketch, i int) {
		s.reconcile(fmt.Sprint("w", i/3), update(fmt.Sprint("p", i/3), model.Applied, fmt.Sprint("spec.f", i%3)))
	},
	"hot loop": func(s *sketch, _ int) {
		call := update("p", model.Applied, "status.lastSyncTime")
		call.Intent[0].Old = "1"
		s.reconcile("w", call)
	},
	"conflicts": func(s *sketch, _ int) { s.reconcile("w", update("p", model.Conflict, "spec.x")).Result = model.Failed },
	"swallowed": func(s *sketch, _ int) { s.reconcile("w", update("p", model.Conflict, "spec.x")) },
	"shared object": func(s *sketch, i int) {
		s.reconcile(fmt.Sprint("w", i), update("p", model.Conflict, fmt.Sprint("spec.f", i)))
	},
	"faulty children": func(s *sketch, i int) { s.reconcile("w", update(fmt.Sprint("p", i/3), model.Unchanged, "spec.x")) },
	"fight":           func(s *sketch, i int) { s.reconcile(fmt.Sprint("w", i%2), update("p", model.Applied, "spec.x")) },
	"gap after gap": func(s *sketch, i int) {
		s.reconcile(fmt.Sprint("w", i), update(fmt.Sprint("p", i), model.Conflict, "spec.x")).Seq *= 2
	},
}

func BenchmarkRules(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		for _, spans := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprint(name, "/", spans), func(b *testing.B) {
				var s sketch
				for i := 0; s.count < spans; i++ {
					shapes[name](&s, i)
				}
				recording := s.recording()
				b.ReportAllocs()
				for b.Loop() {
					diagnose.Run(recording, diagnose.Options{})
				}
			})
		}
	}
}

func BenchmarkExplain(b *testing.B) {
	var s sketch
	for i := 0; s.count < 1_000_000; i++ {
		shapes["hot loop"](&s, i)
	}
	recording := s.recording()
	for b.Loop() {
		if _, err := explain.Object(recording, diagnose.Selector{Kind: "widget", Name: "w"}, explain.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
