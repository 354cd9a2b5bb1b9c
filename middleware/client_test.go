package middleware_test

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/model"
)

func newDeployment(namespace, name string) *appsv1.Deployment {
	selector := map[string]string{"app": name}
	return &appsv1.Deployment{ObjectMeta: named(namespace, name), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: selector},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector}, Spec: newPod("", "").Spec},
	}}
}

// everyVerb makes each kind of call, and returns the errors of the three that must fail.
func everyVerb(ctx context.Context, op *operator) (errs []error) {
	t, ns := op.t, op.namespace
	w := &Widget{ObjectMeta: named(ns, "w")}
	must(t, op.Create(ctx, w))
	op.read(ctx, w)
	must(t, op.List(ctx, &WidgetList{}, client.InNamespace(ns), client.MatchingLabels{"app": "db"}))
	stale := w.clone()
	w.Spec.Size = 3
	must(t, op.Update(ctx, w))
	must(t, op.Update(ctx, w))
	before := w.clone()
	w.Labels = map[string]string{"app": "db"}
	must(t, op.Patch(ctx, w, client.MergeFrom(before)))
	w.Status.Phase = "Ready"
	must(t, op.Status().Update(ctx, w))
	before = w.clone()
	w.Status.Phase = "Done"
	must(t, op.Status().Patch(ctx, w, client.MergeFrom(before)))
	w.Status.Phase = "Lost"
	must(t, op.Update(ctx, w))
	must(t, op.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(w), w))
	must(t, op.GetAPIReader().List(ctx, &WidgetList{}, client.InNamespace(ns)))

	owner := client.FieldOwner("applier")
	for range 2 {
		must(t, op.Apply(ctx, corev1ac.ConfigMap("applied", ns).WithData(map[string]string{"a": "1"}), owner))
	}
	status := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"observedGeneration": int64(2)}}}
	status.SetGroupVersionKind(widgetKind)
	status.SetNamespace(ns)
	status.SetName("w")
	must(t, op.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(status), owner))

	deployment, scale := newDeployment(ns, "d"), &autoscalingv1.Scale{}
	must(t, op.Create(ctx, deployment))
	must(t, op.SubResource("scale").Get(ctx, deployment, scale))
	scale.Spec.Replicas = 2
	must(t, op.SubResource("scale").Update(ctx, deployment, client.WithSubResourceBody(scale)))
	must(t, op.Delete(ctx, deployment))
	pod := newPod(ns, "p")
	must(t, op.Create(ctx, pod))
	must(t, op.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{}))
	must(t, op.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(ns)))

	invalid := &Widget{ObjectMeta: named(ns, "invalid")}
	invalid.Spec.Mode = "UPPER"
	return []error{op.Update(ctx, stale), op.Create(ctx, invalid), op.Delete(ctx, newPod(ns, "absent"))}
}

func TestEveryVerbIsASpan(t *testing.T) {
	t.Parallel()
	op := newOperator(t).start()
	op.run(func(ctx context.Context) { everyVerb(ctx, op) })
	run := only(t, reconcilesOf(op.stop(), "script"))

	var got []string
	for _, call := range run.Calls {
		got = append(got, strings.TrimSpace(call.SpanName()+" "+string(call.Outcome)))
		if !strings.HasPrefix(call.Site, "middleware/client_test.go:") || call.AuditID == "" {
			t.Errorf("%s has site %q and Audit-ID %q", call.SpanName(), call.Site, call.AuditID)
		}
	}
	want := []string{
		"create Widget applied", "update Widget applied", "update Widget unchanged", "patch Widget applied",
		"update Widget/status applied", "patch Widget/status applied", "update Widget discarded",
		"get Widget", "list Widget",
		"apply ConfigMap applied", "apply ConfigMap unchanged", "apply Widget/status applied",
		"create Deployment applied", "get Deployment/scale", "update Deployment/scale applied", "delete Deployment applied",
		"create Pod applied", "create Pod/eviction applied", "deletecollection Secret applied",
		"update Widget conflict", "create Widget rejected", "delete Pod rejected",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
	equal(t, "the Update's change", only(t, run.Calls[1].Changed()), model.Change{Path: "spec.size", Op: model.Add, New: "3"})
	equal(t, "the patch's change", only(t, run.Calls[3].Intent), model.Change{Path: `metadata.labels["app"]`, Op: model.Add, New: `"db"`})
	equal(t, "what was discarded", only(t, run.Calls[6].Notes.Discarded).Path, "status.phase")
	equal(t, "manager of the Update", run.Calls[1].Manager, "operator")
	equal(t, "manager of the Apply", run.Calls[9].Manager, "applier")
	equal(t, "rival of the stale Update", run.Calls[19].Notes.Rival.Relation, model.Self)
	equal(t, "cause of the rejection", only(t, run.Calls[20].Notes.Failure.Causes).Field, "spec.mode")

	reads := slices.Collect(run.Reads.All())
	equal(t, "cached get", reads[0], model.Read{Verb: "get", Kind: "Widget", Namespace: op.namespace, Name: "w", Version: run.Calls[0].Version})
	equal(t, "cached list", reads[1], model.Read{Verb: "list", Kind: "Widget", Namespace: op.namespace, Selector: "app=db"})
}

// The wrappers embed controller-runtime's interfaces, so a verb added there would pass untraced.
func TestNoVerbIsUnknown(t *testing.T) {
	for kind, known := range map[reflect.Type]string{
		reflect.TypeFor[client.Client](): "Apply Create Delete DeleteAllOf Get GroupVersionKindFor IsObjectNamespaced List " +
			"Patch RESTMapper Scheme Status SubResource Update",
		reflect.TypeFor[client.SubResourceClient](): "Apply Create Get Patch Update",
	} {
		var methods []string
		for method := range kind.Methods() {
			methods = append(methods, method.Name)
		}
		equal(t, kind.String(), strings.Join(methods, " "), known)
	}
}

func TestPrunedFieldIsDiscardedWithTheServersWarning(t *testing.T) {
	t.Parallel()
	op := newOperator(t).start()
	w := create(t, &Widget{ObjectMeta: named(op.namespace, "w")})
	op.run(func(ctx context.Context) {
		op.read(ctx, w)
		w.Spec.Pruned = "x"
		must(t, op.Update(ctx, w))
		must(t, op.Create(ctx, &corev1.Secret{ObjectMeta: named(op.namespace, "s"), StringData: map[string]string{"k": "v"}}))
	})
	recording := op.stop()
	update := only(t, callsNamed(recording, "update Widget"))
	equal(t, "outcome", update.Outcome, model.Discarded)
	equal(t, "warning", only(t, update.Notes.Warnings), `unknown field "spec.pruned"`)
	equal(t, "outcome with stringData", only(t, callsNamed(recording, "create Secret")).Outcome, model.Applied)
}

func TestNoOpPatchFromAStaleCopyIsUnchanged(t *testing.T) {
	t.Parallel()
	op := newOperator(t).start()
	w := create(t, &Widget{ObjectMeta: named(op.namespace, "w")})
	op.run(func(ctx context.Context) {
		op.read(ctx, w)
		rival(t, w, "", `{"spec":{"size":7}}`)
		must(t, op.Patch(ctx, w, client.MergeFrom(w.clone())))
	})
	equal(t, "outcome", only(t, callsNamed(op.stop(), "patch Widget")).Outcome, model.Unchanged)
}

func TestClientsetAndDetachedCallsJoinTheirReconcile(t *testing.T) {
	t.Parallel()
	op := newOperator(t)
	clientset := kubernetes.NewForConfigOrDie(op.GetConfig())
	done := make(chan error, 1)
	must(t, op.controller("widget", &Widget{}).Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		_, err := clientset.CoreV1().Pods(op.namespace).Create(ctx, newPod(op.namespace, "raw"), metav1.CreateOptions{})
		if err == nil {
			err = op.Create(context.TODO(), newPod(op.namespace, "detached"))
		}
		if err == nil {
			_, err = clientset.CoreV1().Pods(op.namespace).Create(context.TODO(), newPod(op.namespace, "both"), metav1.CreateOptions{})
		}
		done <- err
		return reconcile.Result{}, nil
	})))
	op.start()
	create(t, &Widget{ObjectMeta: named(op.namespace, "w")})
	must(t, <-done)
	must(t, op.Create(t.Context(), newPod(op.namespace, "outside")))

	inside := map[string]bool{}
	for _, call := range callsNamed(op.stop(), "create Pod") {
		inside[call.Object.Name] = call.Reconcile != nil
	}
	if want := map[string]bool{"raw": true, "detached": true, "both": true, "outside": false}; !maps.Equal(inside, want) {
		t.Errorf("calls in a reconcile: %v, want %v", inside, want)
	}
}

func TestRateLimiterWaitIsRecorded(t *testing.T) {
	t.Parallel()
	op := newOperator(t, func(s *setup) { s.config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(2, 1) }).start()
	op.run(func(ctx context.Context) {
		for _, name := range []string{"a", "b", "c"} {
			must(t, op.Create(ctx, newPod(op.namespace, name)))
		}
	})
	if !slices.ContainsFunc(op.stop().Calls, func(call *model.Call) bool { return call.Notes != nil && call.Notes.Throttled > 0 }) {
		t.Error("no call waited for the rate limiter")
	}
}
