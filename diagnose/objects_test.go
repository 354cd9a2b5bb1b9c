package diagnose_test

import (
	"context"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// custom is a custom resource as an unstructured object.
type custom = *unstructured.Unstructured

func clone[T client.Object](obj T) T { return obj.DeepCopyObject().(T) }

func (l *lab) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: l.namespace, Name: name}
}

func (l *lab) custom(kind, name string) custom {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(testGroup.WithKind(kind))
	obj.SetNamespace(l.namespace)
	obj.SetName(name)
	return obj
}

func (l *lab) widget() custom { return l.custom("Widget", "w") }

func (l *lab) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: l.meta(name)}
}

func (l *lab) pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: l.meta(name), Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "app", Image: "app:1"}, {Name: "helper", Image: "helper:1"}},
	}}
}

func (l *lab) deployment() *appsv1.Deployment {
	labels := map[string]string{"app": "d"}
	return &appsv1.Deployment{ObjectMeta: l.meta("d"), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: l.pod("").Spec},
	}}
}

func configMapMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
}

// owned makes child a child of owner.
func owned[T client.Object](owner client.Object, child T) T {
	if err := controllerutil.SetControllerReference(owner, child, testScheme()); err != nil {
		panic(err)
	}
	return child
}

func get(obj custom, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
	return value
}

func number(obj custom, path string) int64 {
	n, _ := get(obj, path).(int64)
	return n
}

func set(obj custom, path string, value any) custom {
	if err := unstructured.SetNestedField(obj.Object, value, strings.Split(path, ".")...); err != nil {
		panic(err)
	}
	return obj
}

func is(path string, value any) func(custom) bool {
	return func(obj custom) bool { return get(obj, path) == value }
}

func annotate[T client.Object](obj T, key, value string) T {
	annotations := map[string]string{}
	maps.Copy(annotations, obj.GetAnnotations())
	annotations[key] = value
	obj.SetAnnotations(annotations)
	return obj
}

func annotated[T client.Object](obj T) bool { return obj.GetAnnotations()["done"] != "" }

func now() string { return time.Now().Format(time.RFC3339Nano) }

// setStatus writes one field of a status, unless it is there already.
func (l *lab) setStatus(ctx context.Context, obj custom, field string, value any) error {
	if get(obj, "status."+field) == value {
		return nil
	}
	return l.Status().Update(ctx, set(obj, "status."+field, value))
}

// firstTimes gives a function that is true for its first n calls.
func firstTimes(n int64) func() bool {
	var calls atomic.Int64
	return func() bool { return calls.Add(1) <= n }
}
