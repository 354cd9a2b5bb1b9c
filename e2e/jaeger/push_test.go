package jaeger

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/export"
	"github.com/reconciletrace/reconciletrace/model"
)

// manyTraces writes more traces than a search returns, of which more than that start at one instant.
func manyTraces(t *testing.T, path string) {
	w := newWriter(t, export.Options{File: path})
	at := time.Now().Add(-10 * time.Minute)
	for i := range 2500 {
		if i > 1100 {
			at = at.Add(12345678 * time.Nanosecond)
		}
		root := w.rollout(model.Rollout{Ending: model.Converged, Counts: model.Counts{Writes: 1}}, model.Applied, at, time.Second)
		w.Export(&root)
	}
	must(t, w.ForceFlush(t.Context()))
	must(t, w.Shutdown(t.Context()))
}

func TestWhatIsPushedToJaeger2ComesBackWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spans.jsonl")
	manyTraces(t, path)
	for protocol, jaeger := range map[string]*server{"http": newJaeger(t), "grpc": newJaeger(t).onBadger(t)} {
		jaeger.start(t)
		to := map[string]string{"http": jaeger.http, "grpc": jaeger.grpc}[protocol]
		out := programs.Output(t, rtrace(t, "push", path, path, "--to", "http://"+to, "--protocol", protocol, "--as", "op"))
		if !strings.Contains(out, "Pushed 7500 spans of op.") {
			t.Errorf("%s: %s", protocol, out)
		}
		awaitSame(t, load(t, path), "http://"+jaeger.ui)
		jaeger.stop()
	}
}

func TestWhatIsPushedToJaeger1ComesBackWhole(t *testing.T) {
	folder := t.TempDir()
	before := filepath.Join(folder, "before.jsonl")
	manyTraces(t, before)
	w := newWriter(t, export.Options{File: filepath.Join(folder, "after.jsonl")})
	w.random.Seed([32]byte{1})
	w.rollout(model.Rollout{}, model.Applied, time.Now(), time.Second)
	must(t, w.Shutdown(t.Context()))

	jaeger, _ := startUI(t, folder)
	awaitSame(t, load(t, before), jaeger.url("before"))
}

func TestPushAndFetchNameTheMistake(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spans.jsonl")
	must(t, os.WriteFile(path, []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"1","spanId":"1"}]}]}]}`), 0o600))
	jaeger := newJaeger(t).start(t)
	programs.Output(t, rtrace(t, "push", path, "--to", "http://"+jaeger.http, "--as", "op"))
	for want, args := range map[string][]string{
		"answers with a web page":      {"push", path, "--to", "http://" + jaeger.ui},
		"connection refused":           {"push", path, "--to", "http://" + programs.FreeAddress(t)},
		"404":                          {"push", path, "--to", "http://" + jaeger.http, "--protocol", "thrift"},
		"address of Jaeger's UI":       {"diagnose", "http://" + jaeger.http},
		`no service "po", only ["op"]`: {"diagnose", "http://" + jaeger.ui, "--service", "po"},
		"look further back":            {"diagnose", "http://" + jaeger.ui},
	} {
		if got := programs.Run(t, rtrace(t, args...)); got.Status != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%v: got %+v, want %q", args, got, want)
		}
	}
}
