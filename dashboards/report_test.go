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
	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/model"
)

// races makes a recording in which each set loses a Pod update to the kubelet, again and again.
func races(sets, attempts int) *model.Recording {
	rec := &model.Recording{Start: 1e18}
	process := &model.Process{}
	span := func(attempt, from, to int) model.Span {
		rec.Spans++
		at := rec.Start.Add(time.Duration(attempt) * 100 * time.Millisecond)
		s := model.Span{Process: process, Start: at.Add(time.Duration(from) * time.Millisecond), End: at.Add(time.Duration(to) * time.Millisecond)}
		binary.BigEndian.PutUint64(s.ID[:], uint64(rec.Spans))
		return s
	}
	for i := range sets {
		set, pod := &model.Object{Kind: "Set", Name: fmt.Sprint("db", i)}, &model.Object{Kind: "Pod", Name: fmt.Sprint("db", i, "-0")}
		c := &model.Rollout{Span: span(0, 0, 100*attempts), Controller: "set", Object: set, Ending: model.Unsettled}
		for n := range attempts {
			reconcile := &model.Reconcile{Span: span(n, 0, 60), Controller: "set", Object: set, Notes: &model.ReconcileNotes{}, Rollout: c}
			reconcile.Steps = &model.Steps{Actions: []*model.Action{{Span: span(n, 1, 51), Object: pod, Name: "reload"}}}
			reconcile.Calls = []*model.Call{{
				Span: span(n, 52, 55), Reconcile: reconcile, Rollout: c,
				Controller: "set", Verb: model.Update, Object: pod, Outcome: model.Conflict,
				Notes: &model.CallNotes{Rival: model.Rival{Relation: model.Outsider, Manager: "kubelet", Version: fmt.Sprint(n), Before: 30 * time.Millisecond}},
			}}
			c.Reconciles, c.Calls = append(c.Reconciles, reconcile), append(c.Calls, reconcile.Calls...)
		}
		rec.Rollouts, rec.Reconciles, rec.Calls = append(rec.Rollouts, c), append(rec.Reconciles, c.Reconciles...), append(rec.Calls, c.Calls...)
	}
	return rec
}

func citing(calls ...*model.Call) []diagnose.Finding {
	var finding diagnose.Finding
	for _, call := range calls {
		finding.Evidence = append(finding.Evidence, rule.Evidence{SpanID: call.ID.String()})
	}
	return []diagnose.Finding{finding}
}

func render(t *testing.T, rec *model.Recording, opts Options) string {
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
	cited := []*model.Call{rec.Calls[2500], rec.Calls[0], rec.Calls[4999]}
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
	page := render(t, &model.Recording{Spans: 7, Foreign: 7}, Options{})
	if !strings.Contains(page, "no span came from a controller") || strings.Contains(page, "No findings") {
		t.Error(page)
	}
}

func TestUnfinishedRolloutsComeFirst(t *testing.T) {
	pod := diagnose.Object{Kind: "Pod", Name: "<b>db-0"}
	healthy, err := collector.Load(t.Context(), []string{"../collector/testdata/format-1/after.jsonl.gz"}, collector.Options{})
	if err != nil {
		t.Fatal(err)
	}
	run := Run{Recording: healthy, Diagnosis: diagnose.Run(healthy, diagnose.Options{})}
	run.Diagnosis.Unfinished = slices.Repeat([]diagnose.Unfinished{{
		Object: diagnose.Object{Kind: "Set", Name: "db"}, State: diagnose.Stuck, Duration: time.Minute,
		WaitingOn: []diagnose.Link{{Object: pod, Reason: "ImagePullBackOff"}},
	}}, maxRollouts+2)
	var page bytes.Buffer
	if err := WriteReport(&page, run, Options{}); err != nil {
		t.Fatal(err)
	}
	rest := page.String()
	for _, want := range []string{"stuck for 1m", "Pod &lt;b&gt;db-0</b> ImagePullBackOff", "Not shown: 2 more rollouts", "The rollouts above had not finished."} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing or out of order", want)
		}
	}
}

func TestOneSidedComparison(t *testing.T) {
	var page bytes.Buffer
	if err := WriteComparison(&page, Run{Recording: races(1, 1)}, Run{Recording: &model.Recording{}}, Options{}); err != nil {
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
