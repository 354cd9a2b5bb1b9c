package reconcilers

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
	"github.com/reconciletrace/reconciletrace/reconcilers/internal/plan"
)

// pass is one reconcile of an InstanceSet or an Instance: what it loaded, and what it plans.
type pass struct {
	*operator
	// owner is the object being reconciled. set is its set, which owns the volumes so that they
	// outlast an Instance.
	owner         client.Object
	ownerRef, set metav1.OwnerReference
	spec          api.InstanceSpec

	definition api.ComponentDefinitionSpec
	pods       map[string]*corev1.Pod
	claims     plan.Claims

	writes []func(context.Context) error
	// reason and cause are the first thing that kept the owner from converging.
	reason string
	cause  error
	// failedAction is retried with backoff. The other causes wait for somebody's edit.
	failedAction error
}

// load reads what both controllers need. A missing definition blocks the pass.
func (p *pass) load(ctx context.Context) (err error) {
	if p.pods, err = children[*corev1.Pod](ctx, p, &corev1.PodList{}, p.ownerRef); err != nil {
		return err
	}
	if p.claims, err = children[*corev1.PersistentVolumeClaim](ctx, p, &corev1.PersistentVolumeClaimList{}, p.set); err != nil {
		return err
	}
	definition := &api.ComponentDefinition{}
	err = p.client.Get(ctx, client.ObjectKey{Namespace: p.owner.GetNamespace(), Name: p.spec.Definition}, definition)
	if apierrors.IsNotFound(err) {
		p.block(api.ReasonDefinitionNotFound, fmt.Errorf("there is no ComponentDefinition %.64q in this namespace", p.spec.Definition))
	}
	p.definition = definition.Spec
	return client.IgnoreNotFound(err)
}

// children returns the set's objects of one kind that owner controls, by name.
func children[T client.Object](ctx context.Context, p *pass, list client.ObjectList, owner metav1.OwnerReference) (map[string]T, error) {
	if err := p.client.List(ctx, list, client.InNamespace(p.owner.GetNamespace()), client.MatchingLabels{api.SetLabel: p.set.Name}); err != nil {
		return nil, err
	}
	byName := map[string]T{}
	return byName, meta.EachListItem(list, func(item runtime.Object) error {
		child := item.(T)
		if ref := metav1.GetControllerOf(child); ref != nil && ref.UID == owner.UID {
			byName[child.GetName()] = child
		}
		return nil
	})
}

func (p *pass) block(reason string, cause error) {
	if p.cause == nil {
		p.reason, p.cause = reason, cause
	}
}

func (p *pass) willCreate(child client.Object, owner metav1.OwnerReference) {
	child.SetNamespace(p.owner.GetNamespace())
	child.SetLabels(labels.Merge(child.GetLabels(), labels.Set{api.SetLabel: p.set.Name}))
	child.SetOwnerReferences([]metav1.OwnerReference{owner})
	p.writes = append(p.writes, func(ctx context.Context) error { return p.create(ctx, child) })
}

func (p *pass) willUpdate(live, want client.Object) {
	p.writes = append(p.writes, func(ctx context.Context) error { return p.update(ctx, live, want) })
}

func (p *pass) willDelete(child client.Object) {
	p.writes = append(p.writes, func(ctx context.Context) error { return p.delete(ctx, child) })
}

func willDeleteAll[T client.Object](p *pass, children map[string]T) {
	for _, child := range children {
		p.willDelete(child)
	}
}

// addFinalizer writes at once, because no child may exist before it.
func (p *pass) addFinalizer(ctx context.Context) error {
	live := p.owner.DeepCopyObject().(client.Object)
	if p.owner.GetDeletionTimestamp() != nil || !controllerutil.AddFinalizer(p.owner, api.Finalizer) {
		return nil
	}
	return p.update(ctx, live, p.owner)
}

// finalize commits the planned deletions, and lets the owner go once there are none.
func (p *pass) finalize(ctx context.Context) error {
	if len(p.writes) > 0 && !controllerutil.ContainsFinalizer(p.owner, metav1.FinalizerOrphanDependents) {
		return p.commit(ctx)
	}
	live := p.owner.DeepCopyObject().(client.Object)
	controllerutil.RemoveFinalizer(p.owner, api.Finalizer)
	return client.IgnoreNotFound(p.update(ctx, live, p.owner))
}

// finish commits the plan and sets the Ready condition. The status is the caller's to write, and
// the error is what should be retried.
func (p *pass) finish(ctx context.Context, conditions *[]metav1.Condition, members []api.MemberStatus) error {
	err := p.commit(ctx)
	if err != nil && !apierrors.IsConflict(err) {
		p.block(api.ReasonWriteFailed, err)
	}

	ready := metav1.Condition{Type: api.Ready, Status: metav1.ConditionFalse, Reason: api.ReasonProgressing, ObservedGeneration: p.owner.GetGeneration()}
	switch outdated, unavailable := plan.Lagging(members); {
	case p.cause != nil:
		ready.Reason, ready.Message = p.reason, fmt.Sprintf("%.1024s", p.cause)
	case len(outdated)+len(unavailable) > 0:
		ready.Message = fmt.Sprintf("not up to date: %v; not available: %v", outdated, unavailable)
	default:
		ready.Status, ready.Reason = metav1.ConditionTrue, api.ReasonConverged
	}
	if meta.SetStatusCondition(conditions, ready) && p.cause != nil {
		p.events.Eventf(p.owner, nil, corev1.EventTypeWarning, ready.Reason, "Reconcile", "%.256s", ready.Message)
	}
	return errors.Join(err, p.failedAction)
}

// recheck asks for another pass where only time keeps a member from being available.
func (p *pass) recheck(members []api.MemberStatus) ctrl.Result {
	for _, member := range members {
		if member.Ready && !member.Available && p.spec.MinReadySeconds > 0 {
			return ctrl.Result{RequeueAfter: time.Second}
		}
	}
	return ctrl.Result{}
}
