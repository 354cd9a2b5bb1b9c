package middleware_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/reconciletrace/reconciletrace/trace"
)

// refusedWith runs attempt until the server's caches make it fail, then records it in an action.
func refusedWith(t *testing.T, want string, attempt func(context.Context, *operator) error, prepare func(*operator), changes ...func(*setup)) {
	t.Run(want, func(t *testing.T) {
		t.Parallel()
		op := newOperator(t, changes...).start()
		prepare(op)
		want := strings.ReplaceAll(want, "NAMESPACE", op.namespace)
		eventually(t, "the refusal", func() bool { return attempt(t.Context(), op) != nil })
		op.run(func(ctx context.Context) {
			for _, format := range []string{"%w", "%v"} {
				_ = trace.Action(ctx, nil, "try", func(ctx context.Context) error { return fmt.Errorf("cannot go on: "+format, attempt(ctx, op)) })
			}
		})
		run := only(t, op.stop().Reconciles)
		for _, action := range run.Steps.Actions {
			equal(t, "error", action.Error, "cannot go on: ["+want+"]")
		}
		equal(t, "the call's cause", run.Calls[len(run.Calls)-1].Notes.Failure.Cause(), want)
	})
}

func TestCausesSurviveRedaction(t *testing.T) {
	t.Parallel()
	createPod := func(change func(*corev1.PodSpec)) func(context.Context, *operator) error {
		return func(ctx context.Context, op *operator) error {
			pod := newPod(op.namespace, "p")
			change(&pod.Spec)
			return op.Create(ctx, pod, client.DryRunAll)
		}
	}
	plainPod, nothing := createPod(func(*corev1.PodSpec) {}), func(*operator) {}
	namespace := func(op *operator) *corev1.Namespace { return &corev1.Namespace{ObjectMeta: named("", op.namespace)} }
	quota := func(name corev1.ResourceName) func(*operator) {
		return func(op *operator) {
			none := corev1.ResourceList{name: resource.MustParse("0")}
			q := create(op.t, &corev1.ResourceQuota{ObjectMeta: named(op.namespace, "q"), Spec: corev1.ResourceQuotaSpec{Hard: none}})
			q.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
			must(op.t, admin.Status().Update(op.t.Context(), q))
			eventually(op.t, "the quota's status", func() bool {
				return strings.Contains(fmt.Sprint(plainPod(op.t.Context(), op)), "quota: q") && !strings.Contains(fmt.Sprint(plainPod(op.t.Context(), op)), "status unknown")
			})
		}
	}
	deny := func(admission.Request) admission.Response { return admission.Denied("the password hunter is weak") }

	refusedWith(t, `quota "q" exceeded for pods`, plainPod, quota("pods"))
	refusedWith(t, `quota "q" requires limits.cpu to be set`, plainPod, quota("limits.cpu"))
	refusedWith(t, `webhook "policy.example.com" denied the request`, plainPod, func(op *operator) { admit(op.t, op.namespace, deny) })
	refusedWith(t, `webhook "policy.example.com" unreachable`, plainPod, func(op *operator) { admit(op.t, op.namespace, deny).Close() })
	refusedWith(t, `violates PodSecurity "restricted:latest"`, plainPod, func(op *operator) {
		rival(op.t, namespace(op), "", `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`)
	})
	refusedWith(t, `namespace "NAMESPACE" is terminating`, plainPod, func(op *operator) { must(op.t, admin.Delete(op.t.Context(), namespace(op))) })
	refusedWith(t, `not permitted to create pods`, plainPod, nothing, restricted(t, "get"))
	refusedWith(t, `PriorityClass "urgent" not found`, createPod(func(spec *corev1.PodSpec) { spec.PriorityClassName = "urgent" }), nothing)
	refusedWith(t, `Secret "tls" not found`, func(ctx context.Context, op *operator) error {
		return op.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: op.namespace, Name: "tls"}, &corev1.Secret{})
	}, nothing)
	refusedWith(t, `spec.selector is immutable`, func(ctx context.Context, op *operator) error {
		d := newDeployment(op.namespace, "other")
		d.Name = "d"
		return op.Update(ctx, d)
	}, func(op *operator) { create(op.t, newDeployment(op.namespace, "d")) })
}

func TestMissingCachedObjectIsNamed(t *testing.T) {
	t.Parallel()
	op := newOperator(t).start()
	op.run(func(ctx context.Context) {
		_ = trace.Action(ctx, nil, "try", func(ctx context.Context) error {
			return fmt.Errorf("no certificate: %s", op.Get(ctx, client.ObjectKey{Namespace: op.namespace, Name: "tls-7f9c2"}, &corev1.Secret{}).Error())
		})
	})
	equal(t, "error", only(t, only(t, op.stop().Reconciles).Steps.Actions).Error, `no certificate: Secret "tls-7f9c2" not found`)
}
