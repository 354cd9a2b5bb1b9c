package recorder

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr/testr"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// The rest of the recorder is tested through the middleware, on a real API server. The cap on a
// trace's age would take minutes there.
func TestStuckConvergenceIsCappedAndThenForgotten(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	rec := New(Config{Provider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)), History: new(history.History), Log: testr.New(t)})
	defer rec.Close()
	controller := rec.Controller("stuck")
	_, _ = controller.Run(t.Context(), Key{}, func(context.Context) (reconcile.Result, error) {
		return reconcile.Result{}, reconcile.TerminalError(errors.New("never"))
	})
	start := time.Now()
	for _, later := range []time.Duration{maxTraceAge / 2, maxTraceAge, 2 * maxTraceAge} {
		if open := controller.sweep(start.Add(later), true); open != (later < 2*maxTraceAge) {
			t.Errorf("open after %v: %v", later, open)
		}
	}

	roots := slices.DeleteFunc(spans.Ended(), func(span sdktrace.ReadOnlySpan) bool { return span.Parent().IsValid() })
	if len(roots) != 2 || len(roots[1].Links()) != 1 || !roots[1].Links()[0].SpanContext.Equal(roots[0].SpanContext()) {
		t.Fatalf("want two roots, the second linked to the first; got %d", len(roots))
	}
	want := schema.Convergence{
		ID: roots[0].SpanContext().TraceID().String(), Controller: "stuck",
		Ending: schema.Unsettled, Left: leftFailedReconcile, Continued: true, Reconciles: 1,
	}
	for _, root := range roots {
		if !slices.Equal(root.Attributes(), schema.Attributes(&want)) {
			t.Errorf("root has %v, want %+v", root.Attributes(), want)
		}
		want.Continued, want.Reconciles = false, 0
	}
	if len(controller.keys) > 0 {
		t.Error("the key is still held")
	}
}
