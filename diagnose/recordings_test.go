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

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// sketch builds a recording by hand, for what does not need a server: filters, order and size.
type sketch struct {
	collector.Recording
	process collector.Process
}

func (s *sketch) span() collector.Span {
	if s.Spans++; s.Spans == 1 {
		s.Processes = []*collector.Process{&s.process}
	}
	span := collector.Span{Start: s.End + 1, End: s.End.Add(10 * time.Millisecond), Process: &s.process}
	binary.BigEndian.PutUint64(span.ID[:], uint64(s.Spans))
	span.TraceID[0] = 1
	s.End, s.process.End = span.End, span.End
	return span
}

// pass adds a reconcile of a Widget that its own write woke, with these calls.
func (s *sketch) pass(name string, calls ...schema.Call) *collector.Reconcile {
	widget := schema.Object{Kind: "Widget", Namespace: "default", Name: name}
	pass := &collector.Reconcile{Span: s.span(), Reconcile: schema.Reconcile{
		Controller: "widget", Object: widget, Result: schema.Done, Version: strconv.Itoa(s.Spans),
		Triggers: []schema.Trigger{{Why: schema.Updated, Object: widget, Cause: &schema.Cause{Controller: "widget"}}},
	}}
	for _, call := range calls {
		call.Controller, call.BaseVersion = pass.Controller, pass.Version
		call.Version = cmp.Or(call.Version, pass.Version)
		pass.Calls = append(pass.Calls, &collector.Call{Span: s.span(), Call: call, Reconcile: pass})
	}
	pass.End = s.End
	s.Reconciles, s.Calls = append(s.Reconciles, pass), append(s.Calls, pass.Calls...)
	return pass
}

func update(name string, outcome schema.Outcome, path string) schema.Call {
	return schema.Call{
		Verb: schema.Update, Object: schema.Object{Kind: "Pod", Namespace: "default", Name: name}, Site: "pods.go:10", Locked: true,
		Outcome: outcome, Intent: []schema.Change{{Path: path, Op: schema.Add, New: "1"}}, AsIntended: outcome == schema.Applied,
	}
}

// twoFaults has a lost race on two Pods, and no-op writes on a third.
func twoFaults() *collector.Recording {
	var s sketch
	for range 5 {
		s.pass("cache", update("cache-0", schema.Unchanged, "spec.dnsPolicy"))
		s.pass("db", update("db-0", schema.Conflict, `metadata.labels["role"]`), update("db-1", schema.Conflict, `metadata.labels["role"]`)).Result = schema.Failed
	}
	return &s.Recording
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
	recording := twoFaults()
	recording.Reconciles, recording.Processes[0].External = nil, true
	for _, call := range recording.Calls {
		call.Reconcile = nil
	}
	report := diagnose.Run(recording, diagnose.Options{})
	if len(report.Findings) != 2 || !slices.Contains(report.NotChecked, "hot-loop") || slices.Contains(report.NotChecked, "lost-race") {
		t.Errorf("got:\n%s", render(t, report))
	}
	wantPhrases(t, render(t, explain(t, recording, "pod/db-0", diagnose.StoryOptions{})), "Update Pod default/db-0: conflict", "a retry of its last write")
}

func TestRecordingThatEndsTooSoon(t *testing.T) {
	var s sketch
	s.pass("db", update("db-0", schema.Conflict, "spec.x"))
	if report := diagnose.Run(&s.Recording, diagnose.Options{}); len(report.Findings) > 0 {
		t.Errorf("the winning write may yet wake the controller, but got:\n%s", render(t, report))
	}
	s.process.End = s.End.Add(time.Minute)
	wantPhrases(t, render(t, diagnose.Run(&s.Recording, diagnose.Options{})), "swallowed-failure (proven)")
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
			_, err = diagnose.Explain(twoFaults(), selector, diagnose.StoryOptions{})
		}
		wantPhrases(t, fmt.Sprint(err), want)
	}
}

func TestLongStory(t *testing.T) {
	var s sketch
	for i := range 300 {
		s.pass("db", update("db-0", schema.Applied, fmt.Sprint("spec.f", i)))
	}
	short, all := explain(t, &s.Recording, "pod/db-0", diagnose.StoryOptions{}), explain(t, &s.Recording, "pod/db-0", diagnose.StoryOptions{All: true})
	if len(short.Timeline) != 100 || short.Earlier != 200 || len(all.Timeline) != 300 {
		t.Errorf("got %d entries after %d, and %d with All", len(short.Timeline), short.Earlier, len(all.Timeline))
	}
}

// shapes are the recordings in which a careless rule would go quadratic: one long series each.
var shapes = map[string]func(s *sketch, i int){
	"healthy": func(s *sketch, i int) {
		s.pass(fmt.Sprint("w", i/3), update(fmt.Sprint("p", i/3), schema.Applied, fmt.Sprint("spec.f", i%3)))
	},
	"hot loop": func(s *sketch, _ int) {
		call := update("p", schema.Applied, "status.lastSyncTime")
		call.Intent[0].Old = "1"
		s.pass("w", call)
	},
	"conflicts": func(s *sketch, _ int) { s.pass("w", update("p", schema.Conflict, "spec.x")).Result = schema.Failed },
	"swallowed": func(s *sketch, _ int) { s.pass("w", update("p", schema.Conflict, "spec.x")) },
	"shared object": func(s *sketch, i int) {
		s.pass(fmt.Sprint("w", i), update("p", schema.Conflict, fmt.Sprint("spec.f", i)))
	},
	"faulty children": func(s *sketch, i int) { s.pass("w", update(fmt.Sprint("p", i/3), schema.Unchanged, "spec.x")) },
	"fight":           func(s *sketch, i int) { s.pass(fmt.Sprint("w", i%2), update("p", schema.Applied, "spec.x")) },
	"gap after gap": func(s *sketch, i int) {
		s.pass(fmt.Sprint("w", i), update(fmt.Sprint("p", i), schema.Conflict, "spec.x"))
		s.process.Gaps = append(s.process.Gaps, collector.Gap{From: s.End, To: s.End})
	},
}

func BenchmarkRules(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		for _, spans := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprint(name, "/", spans), func(b *testing.B) {
				var s sketch
				for i := 0; s.Spans < spans; i++ {
					shapes[name](&s, i)
				}
				b.ReportAllocs()
				for b.Loop() {
					diagnose.Run(&s.Recording, diagnose.Options{})
				}
			})
		}
	}
}

func BenchmarkExplain(b *testing.B) {
	var s sketch
	for i := 0; s.Spans < 1_000_000; i++ {
		shapes["hot loop"](&s, i)
	}
	for b.Loop() {
		if _, err := diagnose.Explain(&s.Recording, diagnose.Selector{Kind: "widget", Name: "w"}, diagnose.StoryOptions{}); err != nil {
			b.Fatal(err)
		}
	}
}
