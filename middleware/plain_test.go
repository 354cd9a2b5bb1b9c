package middleware_test

import (
	"context"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/middleware"
	"github.com/reconciletrace/reconciletrace/trace"
)

type idle struct{ reconcile.Reconciler }

func TestPlainWrappersAreOffByDefault(t *testing.T) {
	equal(t, "client", middleware.Client(admin, middleware.Options{}), admin)
	equal(t, "reconciler", middleware.Reconciler[reconcile.Request]("idle", idle{}, middleware.Options{}), reconcile.Reconciler(idle{}))
	equal(t, "client with a file that cannot be written", middleware.Client(admin, middleware.Options{File: t.TempDir()}), admin)
}

func TestPlainWrappers(t *testing.T) {
	t.Parallel()
	for _, ownProvider := range []bool{false, true} {
		file := t.TempDir() + "/trace.jsonl"
		opts, shutdown := middleware.Options{File: file, PatchMetadata: true}, middleware.Shutdown
		if ownProvider {
			provider, err := trace.NewProvider(t.Context(), trace.Export{File: file})
			must(t, err)
			opts, shutdown = middleware.Options{TracerProvider: provider, PatchMetadata: true}, provider.Shutdown
		}
		c := middleware.Client(admin, opts)
		pod := create(t, newPod(newNamespace(t), "p"))
		_, err := middleware.Reconciler("plain", reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			must(t, c.Get(ctx, req.NamespacedName, pod))
			rival(t, pod, "status", `{"status":{"message":"probed"}}`)
			pod.Labels = map[string]string{"role": "primary"}
			return reconcile.Result{}, c.Update(ctx, pod)
		}), opts).Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(pod)})
		must(t, err)
		must(t, shutdown(t.Context()))

		recording, err := collector.Load(t.Context(), []string{file}, collector.Options{})
		must(t, err)
		run := only(t, recording.Reconciles)
		equal(t, "object", run.Object.String(), "Pod "+pod.Namespace+"/p")
		equal(t, "calls", len(run.Calls), 2)
		equal(t, "how the Update was sent", only(t, callsNamed(recording, "patch Pod")).Patch, "guarded")
	}
}
