package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const finalizer = "example.com/cleanup"

func TestPassingARivalDoesNotHideItsLock(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		w := create(t, &Widget{ObjectMeta: named(op.namespace, "w")})
		op.read(ctx, w)
		rival(t, w, "", `{"metadata":{"annotations":{"lock":"B"}}}`)
		controllerutil.AddFinalizer(w, finalizer)
		must(t, op.Update(ctx, w))
		w.Annotations = map[string]string{"lock": "A"}
		wantConflict(t, "taking the lock", op.Update(ctx, w))
		equal(t, "lock", stored(t, w).Annotations["lock"], "B")
	})
}

func TestMergeFromAfterPassingSendsOnlyOurChanges(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		w := create(t, &Widget{ObjectMeta: named(op.namespace, "w")})
		op.read(ctx, w)
		original := w.clone()
		rival(t, w, "", `{"metadata":{"annotations":{"paused":"true"}}}`)
		rival(t, w, "status", `{"status":{"phase":"Old"}}`)
		controllerutil.AddFinalizer(w, finalizer)
		must(t, op.Update(ctx, w))
		rival(t, w, "", `{"metadata":{"annotations":{"paused":null}}}`)
		rival(t, w, "status", `{"status":{"phase":"New"}}`)
		must(t, op.Status().Patch(ctx, w.clone(), client.MergeFrom(original)))
		must(t, op.Patch(ctx, w, client.MergeFrom(original)))
		equal(t, "stored", fmt.Sprint(w.Annotations, w.Status.Phase), "map[]New")
	})
}

// A copy may have been made before or after the patch, so its removal of a key cannot be seen.
func TestCopyOfAnObjectThatPassedGoesAsItIs(t *testing.T) {
	t.Parallel()
	op := newOperator(t, patchingUntraced).start()
	w := create(t, &Widget{ObjectMeta: named(op.namespace, "w")})
	other := w.clone()
	op.run(func(ctx context.Context) {
		op.read(ctx, w)
		op.read(ctx, other)
		rival(t, w, "status", `{"status":{"phase":"Busy"}}`)
		must(t, op.Update(ctx, stamp(w)))
		*other = *w.clone()
		for _, copied := range []*Widget{w.clone(), other} {
			copied.Annotations, copied.Labels = nil, map[string]string{"a": "b"}
			wantConflict(t, "Update of a copy", op.Update(ctx, copied))
			wantConflict(t, "the same outside the reconcile", op.Update(t.Context(), copied))
		}
	})
}

func TestUpdateAfterAnUnansweredPatchGoesAsItIs(t *testing.T) {
	var broken atomic.Bool
	withPatch(t, func(ctx context.Context, op *operator) {
		w := create(t, &Widget{ObjectMeta: named(op.namespace, "w")})
		op.read(ctx, w)
		broken.Store(true)
		if op.Update(ctx, stamp(w)) == nil {
			t.Fatal("the broken connection gave no error")
		}
		w.Annotations, w.Labels = nil, map[string]string{"a": "b"}
		wantConflict(t, "the next Update", op.Update(ctx, w))
	}, func(s *setup) {
		s.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				resp, err := next.RoundTrip(r)
				if err == nil && r.Method == http.MethodPatch && broken.Swap(false) {
					return nil, errors.Join(errors.New("connection reset"), resp.Body.Close())
				}
				return resp, err
			})
		})
	})
}

func TestMutatingWebhookIsNoRival(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		admit(t, op.namespace, stampEachWrite)
		w := create(t, &Widget{ObjectMeta: named(op.namespace, "w")})
		for i := range 20 {
			op.read(ctx, w)
			w.Annotations["round"] = strconv.Itoa(i)
			must(t, op.Update(ctx, w))
			w.Status.Phase = strconv.Itoa(i)
			must(t, op.Status().Update(ctx, w))
		}
		equal(t, "requests", strings.Join(op.writes(), " ")+" ", strings.Repeat("PATCH PUT ", 20))
	})
}

func TestWebhookDenialFailsOnlyThatWrite(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		pod := create(t, newPod(op.namespace, "p"))
		var denied atomic.Bool
		admit(t, op.namespace, func(admission.Request) admission.Response {
			if denied.Swap(true) {
				return admission.Allowed("")
			}
			return admission.Denied(`pods "p" is forbidden: User "u" cannot patch resource "pods"`)
		})
		op.read(ctx, pod)
		if err := op.Update(ctx, stamp(pod)); !apierrors.IsForbidden(err) {
			t.Errorf("Update = %v, want the webhook's denial", err)
		}
		must(t, op.Update(ctx, pod))
		equal(t, "requests", fmt.Sprint(op.writes()), "[PATCH PATCH]")
		equal(t, "log lines about the verb", len(op.logs.with("patch verb")), 0)
	})
}

// Each kind is changed below its metadata by a rival, whether or not the server raises its generation.
func TestContentIsGuardedOnEveryKind(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		meta := metav1.ObjectMeta{Namespace: op.namespace, Name: "o", Generation: 1}
		d := newDeployment(op.namespace, "o").Spec
		job := batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: *d.Template.Spec.DeepCopy()}}
		job.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		const slower, suspended = `{"spec":{"minReadySeconds":5}}`, `{"spec":{"suspend":true}}`
		for obj, patch := range map[client.Object]string{
			&corev1.Secret{ObjectMeta: meta}:                                                                                                   `{"data":{"a":"Yg=="}}`,
			&corev1.ConfigMap{ObjectMeta: meta}:                                                                                                `{"data":{"a":"b"}}`,
			&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{ClusterIP: "None"}}:                                                     `{"spec":{"publishNotReadyAddresses":true}}`,
			&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: op.namespace}}:                                                     `{"description":"theirs"}`,
			&corev1.Pod{ObjectMeta: meta, Spec: d.Template.Spec}:                                                                               `{"spec":{"activeDeadlineSeconds":5}}`,
			&appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: d.Selector, Template: d.Template}}:                    slower,
			&appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: d.Selector, Template: d.Template}}:                        slower,
			&appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: d.Selector, Template: d.Template}}:                      slower,
			&batchv1.Job{ObjectMeta: meta, Spec: job}:                                                                                          suspended,
			&batchv1.CronJob{ObjectMeta: meta, Spec: batchv1.CronJobSpec{Schedule: "@daily", JobTemplate: batchv1.JobTemplateSpec{Spec: job}}}: suspended,
		} {
			obj = create(t, deepCopy(obj))
			op.read(ctx, obj)
			rival(t, obj, "", `{"metadata":{"annotations":{"theirs":"x"}}}`)
			must(t, op.Update(ctx, stamp(obj)))
			rival(t, obj, "", patch)
			obj.GetAnnotations()["second"] = "x"
			wantConflict(t, fmt.Sprintf("Update of a %T", obj), op.Update(ctx, obj))
		}
	})
}

func TestPatchKeepsContentThatATransformHid(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		secret := create(t, &corev1.Secret{ObjectMeta: named(op.namespace, "s"), Data: map[string][]byte{"a": []byte("b")}})
		deployment := newDeployment(op.namespace, "d")
		deployment.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "A"}}
		for _, obj := range []client.Object{secret, create(t, deployment)} {
			op.read(ctx, obj)
			must(t, op.Update(ctx, stamp(obj)))

			op.read(ctx, obj)
			rival(t, obj, "", `{"metadata":{"labels":{"theirs":"x"}}}`)
			obj.GetAnnotations()["second"] = "x"
			wantConflict(t, "an Update whose content cannot be tested", op.Update(ctx, obj))
		}
		equal(t, "data", string(stored(t, secret).Data["a"]), "b")
		equal(t, "variables", len(stored(t, deployment).Spec.Template.Spec.Containers[0].Env), 1)
	}, func(s *setup) {
		s.manager.Cache.DefaultTransform = func(item any) (any, error) {
			switch obj := item.(type) {
			case *corev1.Secret:
				obj.Data = nil
			case *appsv1.Deployment:
				obj.Spec.Template.Spec.Containers[0].Env = nil
			}
			return item, nil
		}
	})
}

func TestChangesToAnUncopiedObjectAreAllStored(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		for _, name := range []string{"got", "listed"} {
			pod := newPod(op.namespace, name)
			pod.Labels, pod.Annotations = map[string]string{"name": name}, map[string]string{"old": "x"}
			op.read(ctx, create(t, pod))
			if name == "listed" {
				var pods corev1.PodList
				must(t, op.List(ctx, &pods, client.MatchingLabels(pod.Labels)))
				pod = &pods.Items[0]
			}
			pod.Annotations["new"], pod.Spec.Containers[0].Image = "x", "db:2"
			controllerutil.AddFinalizer(pod, finalizer)
			must(t, op.Update(ctx, pod))
			now := stored(t, pod)
			equal(t, name, fmt.Sprint(now.Annotations, now.Finalizers, now.Spec.Containers[0].Image), "map[new:x old:x] ["+finalizer+"]db:2")
		}
	}, func(s *setup) { s.manager.Cache.DefaultUnsafeDisableDeepCopy = new(true) })
}

func TestNullLabelIsStoredAsUpdateStoresIt(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		var labels []string
		for _, c := range []client.Client{admin, op.Client} {
			w := &unstructured.Unstructured{}
			w.SetGroupVersionKind(widgetKind)
			w.SetNamespace(op.namespace)
			w.SetGenerateName("w-")
			w.SetLabels(map[string]string{"was": "x"})
			must(t, c.Create(ctx, w))
			w.Object["metadata"].(map[string]any)["labels"] = map[string]any{"was": nil, "new": nil, "a": "b"}
			must(t, c.Update(ctx, w))
			labels = append(labels, fmt.Sprint(stored(t, w).GetLabels()))
		}
		equal(t, "labels", labels[1], labels[0])
	})
}
