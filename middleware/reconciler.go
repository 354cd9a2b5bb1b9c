package middleware

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/recorder"
)

type reconciler[R comparable] struct {
	inner reconcile.TypedReconciler[R]
	// controller is nil where only the metadata patch is on.
	controller *recorder.Controller
}

func newReconciler[R comparable](in *instance, name string, inner reconcile.TypedReconciler[R]) *reconciler[R] {
	r := &reconciler[R]{inner: inner}
	if in.rec != nil {
		r.controller = in.rec.Controller(name)
	}
	return r
}

func (r *reconciler[R]) Reconcile(ctx context.Context, request R) (reconcile.Result, error) {
	if recorder.ReconcileFrom(ctx) != nil {
		return r.inner.Reconcile(ctx, request)
	}
	bases := new(history.Bases)
	defer bases.Release()
	ctx = history.WithBases(ctx, bases)
	if r.controller == nil {
		return r.inner.Reconcile(ctx, request)
	}
	return r.controller.Run(ctx, keyOf(request), func(ctx context.Context) (reconcile.Result, error) {
		return r.inner.Reconcile(ctx, request)
	})
}
