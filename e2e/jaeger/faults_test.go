package jaeger

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo"
	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
)

const dropping = "Dropping spans"

// running is the reference operator with a set to look after.
type running struct {
	*exec.Cmd
	t            *testing.T
	stage        *demo.Stage
	log, metrics string
}

func (c cluster) stage(t *testing.T, namespace string) *demo.Stage {
	t.Helper()
	stage, err := demo.NewStage(t.Context(), c.config, kubelet.Options{Namespace: namespace, Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { stage.Kubelet.Stop() })
	must(t, stage.Client.Create(t.Context(), stage.NewSet(demo.SetName, 2)))
	return stage
}

// run starts the operator with both its outputs in one file, as a container's are.
func (c cluster) run(t *testing.T, stage *demo.Stage, flags ...string) *running {
	t.Helper()
	r := &running{t: t, stage: stage, log: filepath.Join(t.TempDir(), "log"), metrics: programs.FreeAddress(t)}
	r.Cmd = c.operator(t, stage.Namespace, append(flags, "--namespace", stage.Namespace, "--metrics-bind-address", r.metrics)...)
	log, err := os.Create(r.log)
	must(t, err)
	defer log.Close()
	r.Stdout, r.Stderr = log, log
	must(t, r.Start())
	t.Cleanup(func() { _ = r.Process.Kill(); _ = r.Wait() })
	return r
}

var hz = 10

// rollOut shows that the operator does its work.
func (r *running) rollOut() {
	r.t.Helper()
	hz++
	request, err := r.stage.Reconfigure(r.t.Context(), demo.SetName, map[string]string{"hz": strconv.Itoa(hz)})
	must(r.t, err)
	must(r.t, r.stage.AwaitSucceed(r.t.Context(), request))
}

// counter sums a metric of the operator's.
func (r *running) counter(name string) (sum int) {
	r.t.Helper()
	response, err := http.Get("http://" + r.metrics + "/metrics")
	must(r.t, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	must(r.t, err)
	for _, metric := range families[name].GetMetric() {
		sum += int(metric.GetCounter().GetValue())
	}
	return sum
}

// terminate sends SIGTERM, expects a clean exit, and returns how often the log told of drops.
func (r *running) terminate() (complaints int) {
	r.t.Helper()
	must(r.t, r.Process.Signal(syscall.SIGTERM))
	err := r.Wait()
	log, _ := os.ReadFile(r.log)
	if err != nil {
		r.t.Fatalf("%v\n%s", err, log)
	}
	return strings.Count(string(log), dropping)
}

func TestExportFaults(t *testing.T) {
	cluster := startCluster(t)
	file := func() string { return filepath.Join(t.TempDir(), "spans.jsonl") }

	t.Run("a mistake fails at the start", func(t *testing.T) {
		for flag, want := range map[string]string{
			"--tracing-endpoint=localhost:4317":          "not an http or https URL",
			"--tracing-file=" + file() + "/in/no/folder": "no such file or directory",
			"--tracing-flie=x":                           "flag provided but not defined",
		} {
			if got := programs.Run(t, cluster.operator(t, "op", flag)); got.Status == 0 || !strings.Contains(got.Stderr, want) {
				t.Errorf("%s: %+v", flag, got)
			}
		}
	})

	t.Run("SIGTERM loses no span, and the log is a source", func(t *testing.T) {
		operator := cluster.run(t, cluster.stage(t, "sigterm"), "--tracing-file=-")
		operator.rollOut()
		reconciles := operator.counter("controller_runtime_reconcile_total")
		operator.terminate()
		got := load(t, operator.log)
		if len(got.Reconciles) < reconciles || len(got.Processes[0].Gaps) > 0 || len(got.Notes) != 1 {
			t.Errorf("%d reconciles of at least %d, gaps %v, notes %q", len(got.Reconciles), reconciles, got.Processes[0].Gaps, got.Notes)
		}
		for _, c := range got.Rollouts {
			if c.Rootless {
				t.Errorf("%s has no root span", c.Object)
			}
		}
	})

	t.Run("kill -9 and a restart", func(t *testing.T) {
		stage, path := cluster.stage(t, "kill"), file()
		operator := cluster.run(t, stage, "--tracing-file", path)
		operator.rollOut()
		reconciles := operator.counter("controller_runtime_reconcile_total")
		programs.Eventually(t, func() error {
			if got, err := collector.Load(t.Context(), []string{path}, collector.Options{}); err != nil || len(got.Reconciles) < reconciles {
				return fmt.Errorf("fewer than %d reconciles without a flush: %w", reconciles, err)
			}
			return nil
		})
		must(t, operator.Process.Kill())
		_ = operator.Wait()

		operator = cluster.run(t, stage, "--tracing-file", path)
		operator.rollOut()
		operator.terminate()
		got := load(t, path)
		if len(got.Processes) != 2 || len(got.Reconciles) <= reconciles || len(got.Processes[1].Gaps) > 0 {
			t.Errorf("%d processes, %d reconciles, notes %q", len(got.Processes), len(got.Reconciles), got.Notes)
		}
		if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
			t.Errorf("mode %v", info.Mode())
		}
	})

	t.Run("a full disk", func(t *testing.T) {
		operator := cluster.run(t, cluster.stage(t, "full"), "--tracing-file=/dev/full")
		operator.rollOut()
		awaitText(t, operator.log, "no space left on device")
		operator.rollOut()
		if dropped, complaints := operator.counter("rtrace_dropped_spans_total"), operator.terminate(); dropped == 0 || complaints != 1 {
			t.Errorf("%d drops counted, and logged %d times", dropped, complaints)
		}
	})

	t.Run("a Jaeger that is down, comes back, and hangs", func(t *testing.T) {
		jaeger, path := newJaeger(t), file()
		operator := cluster.run(t, cluster.stage(t, "outage"), "--tracing-endpoint", "http://"+jaeger.http, "--tracing-file", path)
		operator.rollOut()
		awaitText(t, operator.log, dropping)

		jaeger.start(t)
		operator.rollOut()
		programs.Eventually(t, func() error {
			got, err := collector.Load(t.Context(), []string{jaeger.url("outage")}, collector.Options{})
			if err != nil {
				return err
			}
			told, dropped, all := int(got.Processes[0].Dropped), operator.counter("rtrace_dropped_spans_total"), load(t, path).Spans
			if told != dropped || got.Spans+told <= all || len(got.Processes[0].Gaps) == 0 {
				return fmt.Errorf("of %d spans Jaeger has %d and knows of %d lost; the metric says %d", all, got.Spans, told, dropped)
			}
			return nil
		})

		must(t, jaeger.cmd.Process.Signal(syscall.SIGSTOP))
		defer func() { must(t, jaeger.cmd.Process.Signal(syscall.SIGCONT)) }()
		operator.rollOut()
		if complaints := operator.terminate(); complaints != 1 {
			t.Errorf("logged %d times", complaints)
		}
		if gaps := load(t, path).Processes[0].Gaps; len(gaps) > 0 {
			t.Errorf("the file has gaps: %v", gaps)
		}
	})
}
