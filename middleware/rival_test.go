package middleware_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconciletrace/reconciletrace/model"
)

func TestConflictNamesTheRival(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*setup){
		"plain":            func(*setup) {},
		"no managedFields": func(s *setup) { s.manager.Cache.DefaultTransform = cache.TransformStripManagedFields() },
		"ByObject transform": func(s *setup) {
			s.manager.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.Pod{}: {Transform: cache.TransformStripManagedFields()}}
		},
		"unstructured": func(s *setup) { s.manager.Client.Cache = &client.CacheOptions{Unstructured: true} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			op := newOperator(t, change).start()
			var pod client.Object = create(t, newPod(op.namespace, "p"))
			if name == "unstructured" {
				pod = &unstructured.Unstructured{Object: map[string]any{
					"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"namespace": op.namespace, "name": "p"},
				}}
			}
			op.run(func(ctx context.Context) {
				op.read(ctx, pod)
				for i := range 20 { // More than the history keeps.
					rival(t, pod, "status", fmt.Sprintf(`{"status":{"message":"probe %d"}}`, i))
				}
				pod.SetAnnotations(map[string]string{"hash": "new"})
				if err := op.Update(ctx, pod); !apierrors.IsConflict(err) {
					t.Errorf("Update = %v, want a conflict", err)
				}
				log.FromContext(ctx).Info("own line")
			})
			op.await("the conflict", func(r *model.Recording) bool { return len(r.Calls) > 0 })
			recording := op.stop()

			call := only(t, callsNamed(recording, "update Pod"))
			equal(t, "outcome", call.Outcome, model.Conflict)
			equal(t, "our change", only(t, call.Intent).Path, `metadata.annotations["hash"]`)
			won := call.Notes.Rival
			equal(t, "rival", fmt.Sprint(won.Relation, " ", won.Manager, " ", won.Subresource), "outsider rival status")
			equal(t, "rival's change", only(t, won.Changes).Path, "status.message")
			equal(t, "work left", call.Rollout.Left, "failed write")
			for _, message := range []string{"Write failed", "own line"} {
				if line := only(t, op.logs.with(message)); !strings.Contains(line, call.TraceID.String()) {
					t.Errorf("no trace id in %s", line)
				}
			}
		})
	}
}

func TestConflictWithASibling(t *testing.T) {
	t.Parallel()
	op := newOperator(t).start()
	w := create(t, &Widget{ObjectMeta: named(op.namespace, "w")})
	op.run(func(ctx context.Context) {
		op.read(ctx, w)
		other := w.clone()
		other.Spec.Size = 1
		must(t, op.Update(t.Context(), other)) // Outside the reconcile, as a runnable's would be.
		w.Spec.Size = 2
		if err := op.Update(ctx, w); !apierrors.IsConflict(err) {
			t.Errorf("Update = %v, want a conflict", err)
		}
	})
	calls := callsNamed(op.stop(), "update Widget")
	equal(t, "relation", calls[1].Notes.Rival.Relation, model.Sibling)
	equal(t, "rival's span", calls[1].Notes.Rival.Write.SpanID, calls[0].ID.String())
}

func TestUnlockedPatchShowsWhatItErased(t *testing.T) {
	t.Parallel()
	op := newOperator(t).start()
	w := create(t, &Widget{ObjectMeta: named(op.namespace, "w")})
	op.run(func(ctx context.Context) {
		op.read(ctx, w)
		rival(t, w, "", `{"metadata":{"finalizers":["example.com/theirs"]}}`)
		before := w.clone()
		w.Finalizers = []string{"example.com/ours"}
		must(t, op.Patch(ctx, w, client.MergeFrom(before)))
	})
	op.await("the patch", func(r *model.Recording) bool { return len(r.Calls) > 0 })
	call := only(t, op.stop().Calls)
	var erased []string
	for _, change := range call.Changed() {
		if change.Op == model.Remove {
			erased = append(erased, change.Path+" of "+change.Manager)
		}
	}
	equal(t, "erased", only(t, erased), `metadata.finalizers["example.com/theirs"] of rival`)
	equal(t, "rival", call.Notes.Rival.Manager, "rival")
}

func TestUpdateThatTakesAFieldFromAnApplier(t *testing.T) {
	t.Parallel()
	op := newOperator(t).start()
	applied := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"parts": []any{map[string]any{}}}}}
	applied.SetGroupVersionKind(widgetKind)
	applied.SetNamespace(op.namespace)
	applied.SetName("w")
	must(t, admin.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(applied), client.FieldOwner("helm")))
	op.run(func(ctx context.Context) {
		w := &Widget{ObjectMeta: named(op.namespace, "w")}
		op.read(ctx, w)
		metav1.SetMetaDataLabel(&w.ObjectMeta, "seen", "yes") // The Go type adds name: "" to the part.
		must(t, op.Update(ctx, w))
	})
	equal(t, "takeover", only(t, only(t, op.stop().Calls).Notes.Takeovers), model.Takeover{Path: "spec.parts", From: "helm", Applied: true})
}
