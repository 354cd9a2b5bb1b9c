package jaeger

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/export"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/model"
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

func load(t *testing.T, source string) *model.Recording {
	t.Helper()
	recording, err := collector.Load(t.Context(), []string{source}, collector.Options{})
	must(t, err)
	return recording
}

// content gives every field of a recording's spans, a span a line.
func content(r *model.Recording) (lines []string) {
	add := func(record model.Record) {
		s, fields := record.AsSpan(), attribute.NewSet(schema.Attributes(record)...)
		lines = append(lines, fmt.Sprint(s.TraceID, s.ID, s.Parent, s.Start, s.End, " ", s.Process.ID, fields.Encoded(attribute.DefaultEncoder())))
	}
	for _, rollout := range r.Rollouts {
		add(rollout)
	}
	for _, reconcile := range r.Reconciles {
		add(reconcile)
		for _, s := range reconcile.Steps.Pending {
			add(s)
		}
		for _, s := range reconcile.Steps.Actions {
			add(s)
		}
		for _, s := range reconcile.Steps.Schedules {
			add(s)
		}
	}
	for _, call := range r.Calls {
		add(call)
	}
	return append(lines, fmt.Sprint(r.Spans-r.Foreign, " spans"))
}

// awaitSame waits until source gives what want holds, since Jaeger stores spans in its own time.
func awaitSame(t *testing.T, want *model.Recording, source string) {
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

// writer exports made-up rollouts, where a test needs more of them, or odder ones, than an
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

func (w *writer) span(parent export.Span, record model.Record, at time.Time, took time.Duration) export.Span {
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

// rollout exports a reconcile with one write, and returns their root, which it does not export.
func (w *writer) rollout(record model.Rollout, write model.Outcome, at time.Time, took time.Duration) export.Span {
	w.seq++
	record.Object = cmp.Or(record.Object, &model.Object{Kind: "Widget", Name: fmt.Sprint("w", w.seq)})
	root := w.span(export.Span{}, &record, at, took)
	reconcile := w.span(root, &model.Reconcile{Controller: "c", Object: record.Object, Seq: w.seq, Children: 1, FirstTrace: record.FirstTrace}, at, time.Millisecond)
	record.FirstTrace = cmp.Or(record.FirstTrace, root.TraceID.String())
	root.Attributes = schema.Attributes(&record)
	call := w.span(reconcile, &model.Call{
		Controller: "c", Object: record.Object, Verb: model.Update, Outcome: write, Locked: true,
		Intent: model.Changes{{Path: `metadata.labels["<é>"]`, Op: model.Add, New: `"1"`}},
	}, at, time.Microsecond*999)
	if write != model.Applied {
		call.Status.Code = codes.Error
	}
	w.Export(&call)
	w.Export(&reconcile)
	return root
}
