package diagnose_test

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/explain"
	"github.com/reconciletrace/reconciletrace/model"
)

// faulty runs a controller that must give exactly one finding, of that rule, whose text has the phrases.
func faulty(t *testing.T, id, name string, play func(*lab), phrases ...string) {
	t.Run("fault "+name, func(t *testing.T) {
		l := record(t, play)
		report := diagnose.Run(l.recording, l.options)
		text := render(t, report)
		if len(report.Findings) != 1 || report.Findings[0].Rule != id {
			t.Fatalf("want one %s finding, got:\n%s\n%s", id, text, stories(t, l.recording))
		}
		t.Log(text)
		wantPhrases(t, text, phrases...)
		for _, u := range report.Unfinished {
			if len(u.WaitingOn) == 0 && strings.Contains(u.Note, "wait on each other") {
				t.Errorf("%s waits on itself", u.Object)
			}
		}
		checkFinding(t, l.recording, report.Findings[0])
		checkLosses(l, report)
	})
}

// healthy runs a look-alike, which must give no finding.
func healthy(t *testing.T, name string, play func(*lab)) {
	t.Run("healthy "+name, func(t *testing.T) {
		l := record(t, play)
		report := diagnose.Run(l.recording, l.options)
		if len(report.Findings) > 0 || report.Reconciles+report.Calls == 0 {
			t.Fatalf("want some work and no finding, got:\n%s\n%s", render(t, report), stories(t, l.recording))
		}
		checkLosses(l, report)
	})
}

// faultyBothWays and healthyBothWays also run the controller untraced, behind the recording proxy.
func faultyBothWays(t *testing.T, id, name string, play func(*lab), phrases ...string) {
	faulty(t, id, name, play, phrases...)
	faulty(t, id, name+" from outside", play, "Not checked")
}

func healthyBothWays(t *testing.T, name string, play func(*lab)) {
	healthy(t, name, play)
	healthy(t, name+" from outside", play)
}

func render(t *testing.T, result interface{ WriteText(io.Writer) error }) string {
	t.Helper()
	var text strings.Builder
	if err := result.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

func stories(t *testing.T, recording *model.Recording) string {
	i := slices.IndexFunc(recording.Reconciles, func(r *model.Reconcile) bool { return r.Controller != bystander })
	if i < 0 {
		return ""
	}
	story, err := explain.Object(recording, diagnose.Selector{Kind: recording.Reconciles[i].Object.Kind, Name: recording.Reconciles[i].Object.Name}, explain.Options{})
	if err != nil {
		return err.Error()
	}
	story.Findings, story.Timeline = nil, story.Timeline[:min(12, len(story.Timeline))]
	return render(t, story)
}

// checkFinding checks that a finding is complete, cites a span of the recording and loses no more time than there was.
func checkFinding(t *testing.T, recording *model.Recording, finding diagnose.Finding) {
	spans := map[rule.Evidence]bool{}
	add := func(s model.Span) {
		spans[rule.Evidence{TraceID: s.TraceID.String(), SpanID: s.ID.String()}] = true
	}
	for _, call := range recording.Calls {
		add(call.Span)
	}
	for _, rollout := range recording.Rollouts {
		for _, report := range rollout.Reports {
			add(report.Span)
		}
	}
	for _, failure := range recording.WatchFailures {
		add(failure.Span)
	}
	for _, stall := range recording.Stalls {
		add(stall.Span)
	}
	for _, informer := range recording.Informers {
		add(informer.Span)
	}
	for _, r := range recording.Reconciles {
		if add(r.Span); len(r.Steps.Pending) > 0 {
			add(r.Steps.Pending[0].Span)
		}
	}
	if !spans[finding.Evidence[0]] || finding.Fix == "" || finding.Controller == "" || finding.Object.Kind == "" || finding.Lost > recording.End.Sub(recording.Start) {
		t.Errorf("incomplete finding: %+v", finding)
	}
}
