package middleware_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/middleware"
	"github.com/reconciletrace/reconciletrace/model"
)

func patching(s *setup) { s.options.PatchMetadata = true }

func patchingUntraced(s *setup) { s.options = middleware.Options{PatchMetadata: true} }

func stamp(obj client.Object) client.Object {
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations["example.com/hash"] = "new"
	obj.SetAnnotations(annotations)
	return obj
}

func wantConflict(t *testing.T, what string, err error) {
	t.Helper()
	if !apierrors.IsConflict(err) {
		t.Errorf("%s = %v, want a conflict", what, err)
	}
}

// withPatch runs script in a reconcile of an operator that has the patch on and tracing off.
func withPatch(t *testing.T, script func(context.Context, *operator), changes ...func(*setup)) {
	t.Helper()
	t.Parallel()
	op := newOperator(t, append(changes, patchingUntraced)...).start()
	op.run(func(ctx context.Context) { script(ctx, op) })
}

func TestPatchSurvivesHundredsOfRivalWrites(t *testing.T) {
	t.Parallel()
	op := newOperator(t, patching).start()
	pod := create(t, newPod(op.namespace, "p"))
	op.run(func(ctx context.Context) {
		op.read(ctx, pod)
		for i := range 300 {
			rival(t, pod, "status", fmt.Sprintf(`{"status":{"message":"probe %d"}}`, i))
		}
		must(t, op.Update(ctx, stamp(pod.DeepCopy())))
	})
	now := stored(t, pod)
	equal(t, "annotation", now.Annotations["example.com/hash"], "new")
	equal(t, "rival's status", now.Status.Message, "probe 299")
	equal(t, "requests", fmt.Sprint(slices.Compact(op.writes())), "[PATCH]")
	call := only(t, op.stop().Calls)
	equal(t, "span", call.SpanName()+" "+call.Patch+" "+string(call.Outcome), "patch Pod guarded applied")
}

func TestPassedWriterStillConflictsWithLaterLockedWrites(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		w := create(t, &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: op.namespace, Name: "w", Finalizers: []string{"example.com/f"}}})
		op.read(ctx, w)
		read := w.ResourceVersion
		rival(t, w, "status", `{"status":{"phase":"Busy"}}`)
		must(t, op.Update(ctx, stamp(w)))
		equal(t, "version after passing", w.ResourceVersion, read)

		w.Labels = map[string]string{"second": "patch"}
		must(t, op.Update(ctx, w))
		equal(t, "version after a second patch", w.ResourceVersion, read)

		copied := w.clone()
		copied.Labels["third"] = "copy"
		wantConflict(t, "Update of a copy", op.Update(ctx, copied))
		w.Status.Phase = "Idle"
		wantConflict(t, "Status().Update", op.Status().Update(ctx, w))
		w.Status.Phase = "Busy"
		wantConflict(t, "Delete", op.Delete(ctx, w, client.Preconditions{ResourceVersion: &w.ResourceVersion}))
		w.Finalizers = nil
		wantConflict(t, "removing the finalizer", op.Update(ctx, w))
		equal(t, "rival's status", stored(t, w).Status.Phase, "Busy")
	})
}

func TestKnownRivalSparesTheLockedPatch(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		pod := create(t, newPod(op.namespace, "p"))
		op.read(ctx, pod)
		rival(t, pod, "status", `{"status":{"message":"probed"}}`)
		op.read(ctx, pod.DeepCopy())
		must(t, op.Update(ctx, stamp(pod)))
		equal(t, "requests", only(t, op.writes()), "PATCH")
	})
}

func TestUndisturbedPatchHandsBackTheNewVersion(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		pod := create(t, newPod(op.namespace, "p"))
		op.read(ctx, pod)
		must(t, op.Update(ctx, stamp(pod)))
		pod.Status.Message = "ours"
		must(t, op.Status().Update(ctx, pod))
		equal(t, "requests", fmt.Sprint(op.writes()), "[PATCH PUT]")
	})
}

func TestGuards(t *testing.T) {
	widget := func(ns string) client.Object {
		return &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "w", Finalizers: []string{"example.com/ours"}}}
	}
	configMap := func(ns string) client.Object { return &corev1.ConfigMap{ObjectMeta: named(ns, "c")} }
	merge := func(subresource, patch string) func(*testing.T, client.Object) {
		return func(t *testing.T, obj client.Object) { rival(t, obj, subresource, patch) }
	}
	status := merge("status", `{"status":{"phase":"Busy"}}`)
	for name, c := range map[string]struct {
		object func(namespace string) client.Object
		rival  func(*testing.T, client.Object)
		change func(client.Object)
		option client.UpdateOption
	}{
		"recreated Pod": {object: func(ns string) client.Object { return newPod(ns, "p") }, rival: func(t *testing.T, obj client.Object) {
			must(t, admin.Delete(t.Context(), obj))
			create(t, newPod(obj.GetNamespace(), "p"))
		}},
		"Pod was bound": {object: func(ns string) client.Object { return newPod(ns, "p") }, rival: func(t *testing.T, obj client.Object) {
			binding := &corev1.Binding{ObjectMeta: named(obj.GetNamespace(), "p"), Target: corev1.ObjectReference{Name: "node"}}
			must(t, admin.SubResource("binding").Create(t.Context(), obj, binding))
		}},
		"adopted":                {object: widget, rival: merge("", `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"o","uid":"1"}]}}`)},
		"deletion began":         {object: widget, rival: func(t *testing.T, obj client.Object) { must(t, admin.Delete(t.Context(), obj)) }},
		"spec changed":           {object: widget, rival: merge("", `{"spec":{"size":9}}`)},
		"same key":               {object: widget, rival: merge("", `{"metadata":{"annotations":{"example.com/hash":"theirs"}}}`)},
		"ConfigMap gained data":  {object: configMap, rival: merge("", `{"data":{"a":"b"}}`)},
		"KeepLock":               {object: widget, rival: status, option: middleware.KeepLock},
		"not only metadata":      {object: widget, rival: status, change: func(o client.Object) { o.(*Widget).Spec.Size = 2 }},
		"finalizer, old status":  {object: widget, rival: status, change: func(o client.Object) { o.SetFinalizers(nil) }},
		"Deployment spec change": {object: func(ns string) client.Object { return newDeployment(ns, "d") }, rival: merge("", `{"spec":{"replicas":4}}`)},
		"rival's finalizer": {
			object: widget, rival: merge("", `{"metadata":{"finalizers":["example.com/ours","example.com/theirs"]}}`),
			change: func(o client.Object) { o.SetFinalizers(append(o.GetFinalizers(), "example.com/more")) },
		},
		"adopting what was relabelled": {
			object: configMap, rival: merge("", `{"metadata":{"labels":{"app":"other"}}}`),
			change: func(o client.Object) {
				o.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "owner", UID: "1"}})
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			withPatch(t, func(ctx context.Context, op *operator) {
				obj := create(t, c.object(op.namespace))
				op.read(ctx, obj)
				c.rival(t, obj)
				theirs := stored(t, obj).GetResourceVersion()
				if c.change != nil {
					c.change(obj)
				}
				var opts []client.UpdateOption
				if c.option != nil {
					opts = append(opts, c.option)
				}
				wantConflict(t, "Update", op.Update(ctx, stamp(obj), opts...))
				equal(t, "stored version", stored(t, obj).GetResourceVersion(), theirs)
			})
		})
	}
}

func TestPatchPassesUnrelatedChanges(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		// Each starts with no annotations, and a Deployment's raise its generation.
		for _, obj := range []client.Object{newDeployment(op.namespace, "d"), &corev1.ConfigMap{ObjectMeta: named(op.namespace, "c")}} {
			op.read(ctx, create(t, obj))
			rival(t, obj, "", `{"metadata":{"annotations":{"first":"theirs"}}}`)
			must(t, op.Update(ctx, stamp(obj)))
			equal(t, "annotations", fmt.Sprint(stored(t, obj).GetAnnotations()), "map[example.com/hash:new first:theirs]")
		}
		equal(t, "requests", fmt.Sprint(slices.Compact(op.writes())), "[PATCH]")
	})
}

func TestPatchKeepsWhatATransformHid(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		pod := newPod(op.namespace, "p")
		pod.Annotations = map[string]string{"hidden": "kept", "shown": "kept"}
		op.read(ctx, create(t, pod))
		must(t, op.Update(ctx, stamp(pod)))
		now := stored(t, pod)
		equal(t, "annotations", fmt.Sprint(now.Annotations), "map[example.com/hash:new hidden:kept shown:kept]")
		equal(t, "version handed back", pod.ResourceVersion, now.ResourceVersion)
	}, func(s *setup) {
		s.manager.Cache.DefaultTransform = func(item any) (any, error) {
			delete(item.(client.Object).GetAnnotations(), "hidden")
			return item, nil
		}
	})
}

func TestUpdatesThatGoAsTheyAre(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		unread := create(t, newPod(op.namespace, "unread"))
		must(t, op.Update(ctx, stamp(unread)))

		pod := create(t, newPod(op.namespace, "p"))
		op.read(ctx, pod)
		must(t, op.Update(ctx, pod))
		must(t, op.Update(ctx, stamp(pod), client.DryRunAll))
		equal(t, "requests", fmt.Sprint(op.writes()), "[PUT PUT PUT]")

		// The dry run's response is no base, so the annotation is still a change.
		pod.Labels = map[string]string{"a": "b"}
		must(t, op.Update(ctx, pod))
		equal(t, "annotation", stored(t, pod).Annotations["example.com/hash"], "new")
	})
}

func TestInvalidMetadataGetsTheUpdatesOwnError(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		pod := create(t, newPod(op.namespace, "p"))
		op.read(ctx, pod)
		pod.Labels = map[string]string{"a": "not valid"}
		equal(t, "error", fmt.Sprint(op.Update(ctx, pod)), fmt.Sprint(admin.Update(ctx, pod)))
	})
}

// restricted runs the operator as a user who has only the given verbs on Pods.
func restricted(t *testing.T, verbs ...string) func(*setup) {
	return func(s *setup) {
		create(t, &rbacv1.Role{ObjectMeta: named(s.namespace, "r"), Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: verbs}}})
		create(t, &rbacv1.RoleBinding{
			ObjectMeta: named(s.namespace, "r"),
			RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: "r"},
			Subjects:   []rbacv1.Subject{{Kind: "User", Name: s.namespace}},
		})
		s.config.Impersonate.UserName = s.namespace
	}
}

func TestWithoutThePatchVerb(t *testing.T) {
	t.Parallel()
	op := newOperator(t, patching, restricted(t, "get", "list", "watch", "update")).start()
	op.run(func(ctx context.Context) {
		for _, name := range []string{"a", "b"} {
			pod := create(t, newPod(op.namespace, name))
			op.read(ctx, pod)
			must(t, op.Update(ctx, stamp(pod)))
			equal(t, "annotation", stored(t, pod).Annotations["example.com/hash"], "new")
		}
	})
	equal(t, "requests", strings.Join(op.writes(), " "), "PATCH PUT PUT")
	calls := op.stop().Calls
	if len(calls) != 2 || slices.ContainsFunc(calls, func(c *model.Call) bool { return c.Outcome != model.Applied || c.Patch != "" }) {
		t.Errorf("want one applied span for each Update, got %+v", calls)
	}
}
