package kubelet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

func (k *Kubelet) syncPod(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	pod := &corev1.Pod{}
	err := k.client.Get(ctx, req.NamespacedName, pod)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if m := k.members[req.Name]; m != nil && (m.uid != pod.UID || pod.DeletionTimestamp != nil) {
		if err := k.stopMember(ctx, m); err != nil {
			return ctrl.Result{}, err
		}
	}
	switch {
	case apierrors.IsNotFound(err) || pod.Labels[api.SetLabel] == "" || pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil:
	case pod.DeletionTimestamp != nil:
		err = k.client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
	case pod.Spec.NodeName == "": // Only a bound Pod terminates gracefully.
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Name: "local"}}
		err = k.client.SubResource("binding").Create(ctx, pod, binding)
	default:
		return ctrl.Result{}, k.runPod(ctx, pod)
	}
	return ctrl.Result{}, client.IgnoreNotFound(err)
}

func (k *Kubelet) runPod(ctx context.Context, pod *corev1.Pod) error {
	if k.members[pod.Name] == nil {
		if err := k.startMember(ctx, pod); err != nil {
			return err
		}
	}
	running := pod.DeepCopy()
	status := &running.Status
	status.Phase, status.ObservedGeneration = corev1.PodRunning, pod.Generation
	status.PodIP, status.PodIPs = loopback, []corev1.PodIP{{IP: loopback}}
	ready := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	if ready < 0 {
		ready = len(status.Conditions)
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()})
	}
	status.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: true,
			Resources: &c.Resources, // /resize is refused without it
			State:     corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: pod.CreationTimestamp}},
		})
		if last := &status.ContainerStatuses[len(status.ContainerStatuses)-1]; c.Image == k.opts.MissingImage {
			last.Ready, last.State = false, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}
			status.Conditions[ready].Status = corev1.ConditionFalse
		}
	}
	if equality.Semantic.DeepEqual(pod, running) {
		return nil
	}
	return k.client.Status().Update(ctx, running)
}

// Probe has every running Pod's status rewritten about once a period, each on a clock of its own,
// until stop is called. The gaps are spread evenly from half the period to one and a half.
func (k *Kubelet) Probe(period time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(k.life)
	var probes sync.WaitGroup
	k.mu.Lock()
	defer k.mu.Unlock()
	for name := range k.members {
		probes.Go(func() {
			for count := 1; ; count++ {
				next := time.After(period/2 + rand.N(period))
				// A Pod's times are whole seconds, so only a count makes each write a change.
				patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Probed","status":"True","message":"probe %d"}]}}`, count)
				_ = k.client.Status().Patch(ctx, k.podNamed(name), client.RawPatch(types.StrategicMergePatchType, patch))
				select {
				case <-ctx.Done():
					return
				case <-next:
				}
			}
		})
	}
	return func() {
		cancel()
		probes.Wait()
	}
}

func (k *Kubelet) podNamed(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: k.opts.Namespace, Name: name}}
}

// syncClaim does for a claim what a provisioner, a resizer and the protection controller would.
func (k *Kubelet) syncClaim(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	claim := &corev1.PersistentVolumeClaim{}
	if err := k.client.Get(ctx, req.NamespacedName, claim); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if claim.DeletionTimestamp != nil {
		controllerutil.RemoveFinalizer(claim, "kubernetes.io/pvc-protection")
		return ctrl.Result{}, client.IgnoreNotFound(k.client.Update(ctx, claim))
	}
	claim.Status.Phase, claim.Status.Capacity = corev1.ClaimBound, claim.Spec.Resources.Requests
	return ctrl.Result{}, k.client.Status().Update(ctx, claim)
}
