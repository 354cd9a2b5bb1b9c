package jaeger

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/export"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

var traceLink = regexp.MustCompile(`http://\S+/trace/[0-9a-f]+`)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rtrace(t *testing.T, args ...string) *exec.Cmd {
	return exec.Command(programs.Build(t, "rtrace"), args...)
}

func awaitText(t *testing.T, path, want string) (text string) {
	t.Helper()
	programs.Eventually(t, func() error {
		content, _ := os.ReadFile(path)
		if text = string(content); !strings.Contains(text, want) {
			return fmt.Errorf("no %q in %.2000q", want, text)
		}
		return nil
	})
	return text
}

func load(t *testing.T, source string) *collector.Recording {
	t.Helper()
	recording, err := collector.Load(t.Context(), []string{source}, collector.Options{})
	must(t, err)
	return recording
}

// content gives every field of a recording's spans, a span a line.
func content(r *collector.Recording) (lines []string) {
	add := func(s collector.Span, record any) {
		fields, _ := json.Marshal(record)
		lines = append(lines, fmt.Sprint(s.TraceID, s.ID, s.Parent, s.Start, s.End, " ", s.Process.ID, string(fields)))
	}
	for _, c := range r.Convergences {
		add(c.Span, c.Convergence)
	}
	for _, pass := range r.Reconciles {
		add(pass.Span, pass.Reconcile)
		if pass.Steps != nil {
			for _, s := range pass.Steps.Pending {
				add(s.Span, s.Pending)
			}
			for _, s := range pass.Steps.Actions {
				add(s.Span, s.Action)
			}
			for _, s := range pass.Steps.Schedules {
				add(s.Span, s.Schedule)
			}
		}
	}
	for _, call := range r.Calls {
		add(call.Span, call.Call)
	}
	return append(lines, fmt.Sprint(r.Spans-r.Foreign, " spans"))
}

// awaitSame waits until source gives what want holds, since Jaeger stores spans in its own time.
func awaitSame(t *testing.T, want *collector.Recording, source string) {
	t.Helper()
	programs.Eventually(t, func() error {
		recording, err := collector.Load(t.Context(), []string{source}, collector.Options{})
		if err != nil {
			return err
		}
		got := content(recording)
		for i, line := range content(want) {
			if got[i] != line {
				return fmt.Errorf("%d spans of %d; got\n%s\nwant\n%s", recording.Spans, want.Spans, got[i], line)
			}
		}
		return nil
	})
}

// writer exports made-up convergences, where a test needs more of them, or odder ones, than an
// operator would make in the time.
type writer struct {
	*export.Exporter
	random *rand.ChaCha8
	seq    int64
}

func newWriter(t *testing.T, opts export.Options) *writer {
	t.Helper()
	exporter, err := export.New(t.Context(), opts)
	must(t, err)
	return &writer{Exporter: exporter, random: rand.NewChaCha8([32]byte{})}
}

func (w *writer) span(parent export.Span, record schema.Record, at time.Time, took time.Duration) export.Span {
	s := export.Span{
		TraceID: parent.TraceID, Parent: parent.ID, Name: record.SpanName(), Kind: trace.SpanKindInternal,
		Start: at.UnixNano(), End: at.Add(took).UnixNano(), Attributes: schema.Attributes(record),
	}
	if !s.TraceID.IsValid() {
		_, _ = w.random.Read(s.TraceID[:])
	}
	_, _ = w.random.Read(s.ID[:])
	return s
}

// convergence exports a reconcile with one write, and returns their root, which it does not export.
func (w *writer) convergence(record schema.Convergence, write schema.Outcome, at time.Time, took time.Duration) export.Span {
	w.seq++
	root := w.span(export.Span{}, &record, at, took)
	pass := w.span(root, &schema.Reconcile{Controller: "c", Object: record.Object, Seq: w.seq, Children: 1, ConvergenceID: record.ID}, at, time.Millisecond)
	record.ID = cmp.Or(record.ID, root.TraceID.String())
	root.Attributes = schema.Attributes(&record)
	call := w.span(pass, &schema.Call{
		Controller: "c", Verb: schema.Update, Outcome: write, Locked: true,
		Intent: []schema.Change{{Path: `metadata.labels["<é>"]`, Op: schema.Add, New: `"1"`}},
	}, at, time.Microsecond*999)
	if write != schema.Applied {
		call.Status.Code = codes.Error
	}
	w.Export(&call)
	w.Export(&pass)
	return root
}
