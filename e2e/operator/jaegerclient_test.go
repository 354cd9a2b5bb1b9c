package operator_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/opentracing/opentracing-go"
	"github.com/uber/jaeger-client-go"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
)

func TestAJaegerClientAgentJoinsTheAction(t *testing.T) {
	reporter := jaeger.NewInMemoryReporter()
	// It samples nothing itself, so a reported span also proves that the operator's decision arrived.
	tracer, closer := jaeger.NewTracer("agent", jaeger.NewConstSampler(false), reporter)
	t.Cleanup(func() { _ = closer.Close() })
	w := newWorld(t, kubelet.Options{WrapAgent: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			parent, _ := tracer.Extract(opentracing.HTTPHeaders, opentracing.HTTPHeadersCarrier(r.Header))
			defer tracer.StartSpan("reload", opentracing.ChildOf(parent)).Finish()
			next.ServeHTTP(w, r)
		})
	}})
	stop := programs.Start(t, w.operator())
	w.readySet(2)
	w.must(w.AwaitSucceed(t.Context(), w.request(map[string]string{"hz": "50"})))
	stop()

	var actions, parents []string
	for _, reconcile := range w.load().Reconciles {
		if reconcile.Steps != nil {
			for _, action := range reconcile.Steps.Actions {
				actions = append(actions, fmt.Sprint(action.TraceID, "/", action.ID))
			}
		}
	}
	for _, span := range reporter.GetSpans() {
		c := span.Context().(jaeger.SpanContext)
		parents = append(parents, fmt.Sprintf("%016x%016x/%016x", c.TraceID().High, c.TraceID().Low, uint64(c.ParentID())))
	}
	if len(actions) != 2 || !slices.Equal(parents, actions) {
		t.Errorf("the agent's spans are children of %v, want the two actions %v", parents, actions)
	}
}
