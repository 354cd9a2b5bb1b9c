package middleware

import (
	"context"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/recorder"
)

// Reconciler traces r under the given controller name, through opts.TracerProvider or else the
// global one. The calls that r makes through a [Client] become part of its trace. A controller built
// on [NewManager]'s manager does not need it.
func Reconciler[R comparable](name string, r reconcile.TypedReconciler[R], opts Options) reconcile.TypedReconciler[R] {
	return newReconciler(plainInstance(opts, nil), name, r)
}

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
	if recorder.PassFrom(ctx) != nil {
		return r.inner.Reconcile(ctx, request)
	}
	ctx = history.WithPins(ctx, &history.Pins{Limit: reconcilePins})
	if r.controller == nil {
		return r.inner.Reconcile(ctx, request)
	}
	return r.controller.Run(ctx, keyOf(request), func(ctx context.Context) (reconcile.Result, error) {
		return r.inner.Reconcile(ctx, request)
	})
}

func keyOf[R comparable](request R) (key recorder.Key) {
	if standard, ok := any(request).(reconcile.Request); ok {
		return recorder.Key{NamespacedName: standard.NamespacedName}
	}
	// A type that embeds reconcile.Request prints as namespace/name.
	key.Custom, key.Name = request, fmt.Sprint(request)
	if namespace, name, ok := strings.Cut(key.Name, "/"); ok {
		key.Namespace, key.Name = namespace, name
	}
	return key
}
