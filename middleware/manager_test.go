package middleware_test

import (
	"context"
	"flag"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"

	"github.com/reconciletrace/reconciletrace/middleware"
	"github.com/reconciletrace/reconciletrace/trace"
)

var noServer = ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}}

func TestOffIsOff(t *testing.T) {
	plain, err := ctrl.NewManager(cluster.Config, noServer)
	must(t, err)
	off, err := middleware.NewManager(cluster.Config, noServer, middleware.Options{})
	must(t, err)
	equal(t, "manager with no flag", reflect.TypeOf(off), reflect.TypeOf(plain))

	t.Setenv("OTEL_SDK_DISABLED", "true")
	file := filepath.Join(t.TempDir(), "trace.jsonl")
	disabled, err := middleware.NewManager(cluster.Config, noServer, middleware.Options{Tracing: true, File: file})
	must(t, err)
	equal(t, "manager with OTEL_SDK_DISABLED", reflect.TypeOf(disabled), reflect.TypeOf(plain))

	ctx, pod, ran := t.Context(), newPod("", "p"), 0
	equal(t, "allocations of the step calls", testing.AllocsPerRun(100, func() {
		trace.Pending(ctx, pod, "config", "a", "b")
		_ = trace.Action(ctx, pod, "reconfigure", func(context.Context) error { ran++; return nil })
		trace.Schedule(ctx, pod, trace.Decision{Write: "InPlace"})
	}), 0)
	equal(t, "actions run", ran, 101)
}

func TestFlags(t *testing.T) {
	opts := middleware.Options{PatchMetadata: true}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	opts.BindFlags(flags)
	equal(t, "default of --patch-metadata", flags.Lookup("patch-metadata").DefValue, "true")
	must(t, flags.Parse([]string{"--tracing", "--tracing-endpoint=http://127.0.0.1:4318", "--tracing-file=-", "--patch-metadata=false"}))
	if diff := cmp.Diff(middleware.Options{Tracing: true, Endpoint: "http://127.0.0.1:4318", File: "-"}, opts); diff != "" {
		t.Error(diff)
	}
}

func TestBadOptionsFailAtStartUp(t *testing.T) {
	for cause, opts := range map[string]middleware.Options{
		"AllowValues":    {AllowValues: []string{`metadata.annotations["open`}},
		"htp://":         {Endpoint: "htp://127.0.0.1:4318"},
		"trace file":     {File: t.TempDir()},
		"TracerProvider": {File: "-", TracerProvider: sdktrace.NewTracerProvider()},
	} {
		if _, err := middleware.NewManager(cluster.Config, noServer, opts); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("error = %v, want one that names %s", err, cause)
		}
	}
}

// What differs between two runs whatever the client does.
var serverChosen = regexp.MustCompile(`test-[a-z0-9]{5}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:]+Z|resourceVersion(=|\\?": ?\\?"|: ")\d*`)

func TestWatchingChangesNothing(t *testing.T) {
	t.Parallel()
	observe := func(change func(*setup)) (requests, objects, errs []string) {
		op := newOperator(t, change, func(s *setup) { s.config.ContentType = runtime.ContentTypeJSON }).start()
		op.run(func(ctx context.Context) {
			for _, err := range everyVerb(ctx, op) {
				errs = append(errs, reflect.TypeOf(err).String()+serverChosen.ReplaceAllString(err.Error(), ""))
			}
		})
		op.shutdown()
		for _, list := range []client.ObjectList{&WidgetList{}, &corev1.PodList{}, &corev1.ConfigMapList{}} {
			must(t, admin.List(t.Context(), list, client.InNamespace(op.namespace)))
			text, err := yaml.Marshal(list)
			must(t, err)
			// managedFields are in order of their times, which are whole seconds.
			objects = append(objects, slices.Sorted(strings.Lines(serverChosen.ReplaceAllString(string(text), "")))...)
		}
		for _, request := range op.requests.with("") {
			requests = append(requests, serverChosen.ReplaceAllString(request, ""))
		}
		slices.Sort(requests) // Informers make theirs in the background.
		return requests, objects, errs
	}
	offRequests, offObjects, offErrs := observe(func(s *setup) { s.options = middleware.Options{} })
	onRequests, onObjects, onErrs := observe(func(*setup) {})
	if len(offRequests) < 20 || len(offErrs) != 3 {
		t.Fatalf("the script made %d requests and met %d errors", len(offRequests), len(offErrs))
	}
	if diff := cmp.Diff([][]string{offRequests, offObjects, offErrs}, [][]string{onRequests, onObjects, onErrs}); diff != "" {
		t.Errorf("tracing changed requests, objects or errors (-off +on):\n%s", diff)
	}
}
