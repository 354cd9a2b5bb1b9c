package diagnose_test

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/diagnose"
)

// faulty runs a controller that must give exactly one finding, of that rule, whose text has the phrases.
func faulty(t *testing.T, rule, name string, play func(*lab), phrases ...string) {
	t.Run("fault "+name, func(t *testing.T) {
		recording, _ := record(t, play)
		report := diagnose.Run(recording, diagnose.Options{})
		text := render(t, report)
		if len(report.Findings) != 1 || report.Findings[0].Rule != rule {
			t.Fatalf("want one %s finding, got:\n%s\n%s", rule, text, stories(t, recording))
		}
		t.Log(text)
		wantPhrases(t, text, phrases...)
		checkEvidence(t, recording, report.Findings[0])
		checkGap(t, recording, rule)
	})
}

// healthy runs a look-alike, which must give no finding, whole or with spans missing.
func healthy(t *testing.T, name string, play func(*lab)) {
	t.Run("healthy "+name, func(t *testing.T) {
		recording, file := record(t, play)
		if report := diagnose.Run(recording, diagnose.Options{}); len(report.Findings) > 0 || report.Reconciles+report.Calls == 0 {
			t.Fatalf("want some work and no finding, got:\n%s\n%s", render(t, report), stories(t, recording))
		}
		// From outside nothing numbers the spans, so only the exporter's own count shows a loss.
		if !recording.Processes[0].External {
			checkSampled(t, file)
		}
	})
}

// faultyBothWays and healthyBothWays also run the controller untraced, behind the recording proxy.
func faultyBothWays(t *testing.T, rule, name string, play func(*lab), phrases ...string) {
	faulty(t, rule, name, play, phrases...)
	faulty(t, rule, name+" from outside", play, "Not checked")
}

func healthyBothWays(t *testing.T, name string, play func(*lab)) {
	healthy(t, name, play)
	healthy(t, name+" from outside", play)
}

// checkSampled checks that losing spans at random makes no finding of a healthy recording.
func checkSampled(t *testing.T, file string) {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, seed))
		var sampled bytes.Buffer
		for line := range bytes.Lines(text) {
			var batch struct {
				ResourceSpans []struct {
					Resource   json.RawMessage `json:"resource"`
					ScopeSpans []struct {
						Scope json.RawMessage   `json:"scope"`
						Spans []json.RawMessage `json:"spans"`
					} `json:"scopeSpans"`
				} `json:"resourceSpans"`
			}
			if err := json.Unmarshal(line, &batch); err != nil {
				t.Fatal(err)
			}
			scope := &batch.ResourceSpans[0].ScopeSpans[0]
			scope.Spans = slices.DeleteFunc(scope.Spans, func(span json.RawMessage) bool {
				// Roots stay: without any span that outlives a loss, nothing can show it.
				return bytes.Contains(span, []byte("parentSpanId")) && random.IntN(4) == 0
			})
			if err := json.NewEncoder(&sampled).Encode(batch); err != nil {
				t.Fatal(err)
			}
		}
		recording, err := collector.Read(&sampled)
		if err != nil {
			continue // No span was left.
		}
		if report := diagnose.Run(recording, diagnose.Options{}); len(report.Findings) > 0 {
			t.Errorf("with spans missing (seed %d), got:\n%s\n%s", seed, render(t, report), stories(t, recording))
		}
	}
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

func stories(t *testing.T, recording *collector.Recording) string {
	if len(recording.Reconciles) == 0 {
		return ""
	}
	story, err := diagnose.Explain(recording, diagnose.Selector{Kind: recording.Reconciles[0].Object.Kind, Name: recording.Reconciles[0].Object.Name}, diagnose.StoryOptions{})
	if err != nil {
		return err.Error()
	}
	story.Findings, story.Timeline = nil, story.Timeline[:min(12, len(story.Timeline))]
	return render(t, story)
}

// checkEvidence checks that a finding's first piece of evidence is a span of the recording.
func checkEvidence(t *testing.T, recording *collector.Recording, finding diagnose.Finding) {
	spans := map[diagnose.Evidence]bool{}
	add := func(s collector.Span) {
		spans[diagnose.Evidence{TraceID: s.TraceID.String(), SpanID: s.ID.String()}] = true
	}
	for _, call := range recording.Calls {
		add(call.Span)
	}
	for _, stall := range recording.Stalls {
		add(stall.Span)
	}
	for _, informer := range recording.Informers {
		add(informer.Span)
	}
	for _, pass := range recording.Reconciles {
		if add(pass.Span); pass.Steps != nil && len(pass.Steps.Pending) > 0 {
			add(pass.Steps.Pending[0].Span)
		}
	}
	if !spans[finding.Evidence[0]] || finding.Fix == "" || finding.Controller == "" || finding.Object.Kind == "" {
		t.Errorf("incomplete finding: %+v", finding)
	}
}

// checkGap checks that a rule which rests on something not happening is silent where spans are missing.
func checkGap(t *testing.T, recording *collector.Recording, rule string) {
	if !slices.Contains([]string{"swallowed-failure", "never-committed", "stuck-finalizer", "permanent-error", "missed-wakeup", "field-fight"}, rule) {
		return
	}
	recording.Processes[0].Gaps = []collector.Gap{{From: recording.Start, To: recording.End}}
	report := diagnose.Run(recording, diagnose.Options{Rules: []string{rule}})
	if text := render(t, report); len(report.Findings) > 0 || !strings.Contains(text, "Spans are missing") {
		t.Errorf("with a gap, got:\n%s", text)
	}
}
