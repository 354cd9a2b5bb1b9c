package middleware_test

import (
	"context"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/internal/metrics"
	"github.com/reconciletrace/reconciletrace/model"
)

func TestDeletingWhatIsAbsentIsNotRejected(t *testing.T) {
	t.Parallel()
	op := newOperator(t, func(*setup) {})
	must(t, op.controller(op.namespace, &Widget{}).Complete(op.widgets(func(ctx context.Context, w *Widget) (reconcile.Result, error) {
		return reconcile.Result{}, client.IgnoreNotFound(op.Delete(ctx, newPod(w.Namespace, "absent")))
	})))
	op.start()
	create(t, &Widget{ObjectMeta: named(op.namespace, "w")})
	op.await("the delete", func(r *model.Recording) bool { return len(r.Calls) > 0 })
	count := func(outcome string) float64 {
		var metric dto.Metric
		must(t, metrics.Writes.WithLabelValues(op.namespace, "delete", outcome).Write(&metric))
		return metric.GetCounter().GetValue()
	}
	equal(t, "rejected and unchanged", [2]float64{count("rejected"), count("unchanged")}, [2]float64{0, 1})
}
