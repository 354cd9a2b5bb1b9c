package trace

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"strings"

	"go.opentelemetry.io/contrib/propagators/b3"
	"go.opentelemetry.io/contrib/propagators/jaeger"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Inject adds ctx's span to the header of an outgoing request, so that the receiver's spans join
// the trace. It writes traceparent and, for services built on Jaeger's own client, uber-trace-id;
// OTEL_PROPAGATORS chooses others. With tracing off it does nothing.
func Inject(ctx context.Context, header http.Header) {
	if trace.SpanContextFromContext(ctx).IsValid() {
		chosen, _ := propagator()
		chosen.Inject(ctx, propagation.HeaderCarrier(header))
	}
}

var propagators = map[string]propagation.TextMapPropagator{
	"tracecontext": propagation.TraceContext{},
	"baggage":      propagation.Baggage{},
	"jaeger":       jaeger.Jaeger{},
	"b3":           b3.New(b3.WithInjectEncoding(b3.B3SingleHeader)),
	"b3multi":      b3.New(b3.WithInjectEncoding(b3.B3MultipleHeader)),
	"none":         propagation.NewCompositeTextMapPropagator(),
}

func propagator() (_ propagation.TextMapPropagator, unknown []string) {
	var chosen []propagation.TextMapPropagator
	for name := range strings.SplitSeq(cmp.Or(os.Getenv("OTEL_PROPAGATORS"), "tracecontext,baggage,jaeger"), ",") {
		if p, ok := propagators[strings.ToLower(strings.TrimSpace(name))]; ok {
			chosen = append(chosen, p)
		} else {
			unknown = append(unknown, name)
		}
	}
	return propagation.NewCompositeTextMapPropagator(chosen...), unknown
}
