package dashboards

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// races makes a recording in which each set loses a Pod update to the kubelet, again and again.
func races(sets, attempts int) *collector.Recording {
	rec := &collector.Recording{Start: 1e18}
	span := func(attempt, from, to int) collector.Span {
		rec.Spans++
		at := rec.Start.Add(time.Duration(attempt) * 100 * time.Millisecond)
		s := collector.Span{Start: at.Add(time.Duration(from) * time.Millisecond), End: at.Add(time.Duration(to) * time.Millisecond)}
		binary.BigEndian.PutUint64(s.ID[:], uint64(rec.Spans))
		return s
	}
	for i := range sets {
		set, pod := schema.Object{Kind: "Set", Name: fmt.Sprint("db", i)}, schema.Object{Kind: "Pod", Name: fmt.Sprint("db", i, "-0")}
		c := &collector.Convergence{Span: span(0, 0, 100*attempts), Convergence: schema.Convergence{Controller: "set", Object: set, Ending: schema.Unsettled}}
		for n := range attempts {
			pass := &collector.Reconcile{Span: span(n, 0, 60), Reconcile: schema.Reconcile{Controller: "set", Object: set}, Convergence: c}
			pass.Steps = &collector.Steps{Actions: []*collector.Action{{Span: span(n, 1, 51), Action: schema.Action{Object: pod, Name: "reload"}}}}
			pass.Calls = []*collector.Call{{Span: span(n, 52, 55), Reconcile: pass, Convergence: c, Call: schema.Call{
				Controller: "set", Verb: schema.Update, Object: pod, Outcome: schema.Conflict,
				Notes: &schema.CallNotes{Rival: schema.Rival{Relation: schema.Outsider, Manager: "kubelet", Version: fmt.Sprint(n), Before: 30 * time.Millisecond}},
			}}}
			c.Passes, c.Calls = append(c.Passes, pass), append(c.Calls, pass.Calls...)
		}
		rec.Convergences, rec.Reconciles, rec.Calls = append(rec.Convergences, c), append(rec.Reconciles, c.Passes...), append(rec.Calls, c.Calls...)
	}
	return rec
}

func citing(calls ...*collector.Call) []diagnose.Finding {
	var finding diagnose.Finding
	for _, call := range calls {
		finding.Evidence = append(finding.Evidence, diagnose.Evidence{SpanID: call.ID.String()})
	}
	return []diagnose.Finding{finding}
}

func render(t *testing.T, rec *collector.Recording, opts Options) string {
	t.Helper()
	var page bytes.Buffer
	if err := WriteReport(&page, Run{Recording: rec}, opts); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestTheRivalLandsInsideTheActionOnItsOwnLane(t *testing.T) {
	rec := races(2, 2)
	line := newTimelines(rec, citing(rec.Calls[3])).Objects[0]
	wantLanes := []lane{{"set", reconciles}, {"set", actions}, {"set", calls}, {"kubelet", changes}}
	if line.Name != "Pod db1-0" || !slices.Equal(line.Lanes, wantLanes) || line.Marks[line.Focus].At != 152 {
		t.Fatalf("got %+v", line)
	}
	var got []string
	for _, m := range line.Marks[:4] {
		got = append(got, fmt.Sprint(m.Look, " ", m.At, "+", m.Length))
	}
	if want := []string{"reconcile 0+60", "action 1+50", "rival 22+0", "failed 52+3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEvidenceSurvivesTheCut(t *testing.T) {
	rec := races(1, 5000)
	cited := []*collector.Call{rec.Calls[2500], rec.Calls[0], rec.Calls[4999]}
	lines := newTimelines(rec, citing(cited...))
	if lines.Objects[0].Omitted == 0 {
		t.Error("nothing was cut")
	}
	for _, call := range cited {
		if at := lines.places[call.ID.String()]; at == nil || lines.Objects[at.Object].Marks[at.Mark].SpanID != call.ID.String() {
			t.Errorf("span %s is at %+v", call.ID, at)
		}
	}
}

func TestThePageIsBounded(t *testing.T) {
	for _, shape := range [][2]int{{1, 30000}, {100, 300}, {15000, 2}} {
		if size := len(render(t, races(shape[0], shape[1]), Options{})); size > 5<<20 {
			t.Errorf("%d sets of %d attempts: %d bytes", shape[0], shape[1], size)
		}
	}
}

func TestNoControllerIsNotAllIsWell(t *testing.T) {
	page := render(t, &collector.Recording{Spans: 7, Foreign: 7}, Options{})
	if !strings.Contains(page, "no span came from a controller") || strings.Contains(page, "No findings") {
		t.Error(page)
	}
}

func TestOneSidedComparison(t *testing.T) {
	var page bytes.Buffer
	if err := WriteComparison(&page, Run{Recording: races(1, 1)}, Run{Recording: &collector.Recording{}}, Options{}); err != nil {
		t.Fatal(err)
	}
	if got := page.String(); !strings.Contains(got, "no verdict (only before)") || strings.Contains(got, "NaN") || strings.Contains(got, "ZgotmplZ") {
		t.Error(got)
	}
}

func TestJaegerAddress(t *testing.T) {
	page := render(t, races(1, 1), Options{Jaeger: "https://ann:hunter2@traces.example/ui/?token=hunter2"})
	if !strings.Contains(page, `"https://traces.example/ui"`) || strings.Contains(page, "hunter2") {
		t.Error("the address is missing, or has its credentials")
	}
	for _, address := range []string{"javascript://host/%0Aalert(1)", "localhost:16686"} {
		if err := WriteReport(&bytes.Buffer{}, Run{Recording: races(1, 1)}, Options{Jaeger: address}); err == nil {
			t.Errorf("%s was accepted", address)
		}
	}
}
