package trace_test

import (
	"context"
	"fmt"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/middleware"
	"github.com/reconciletrace/reconciletrace/trace"
)

func Example() {
	pod := &corev1.Pod{}
	pod.Name = "db-0"
	reconfigure := reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		trace.Pending(ctx, pod, "server.conf", "5d41", "7d79")
		err := trace.Action(ctx, pod, "reconfigure", func(context.Context) error {
			return nil // Call the Pod's agent here.
		})
		trace.Schedule(ctx, pod, trace.Decision{Write: "InPlace", Policy: "PreferInPlace"})
		return reconcile.Result{}, err
	})

	spans := tracetest.NewSpanRecorder()
	opts := middleware.Options{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))}
	_, _ = middleware.Reconciler("database", reconfigure, opts).Reconcile(context.Background(), reconcile.Request{})
	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
	}
	// Output:
	// detect pending
	// action reconfigure
	// schedule write
	// reconcile database
}
