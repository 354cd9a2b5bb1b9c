package reconcilers

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
	"github.com/reconciletrace/reconciletrace/reconcilers/internal/plan"
)

// reconcileInstance manages one member's Pod. It needs no budget: the set hands over a spec only
// when it is the member's turn.
func (o *operator) reconcileInstance(ctx context.Context, instance *api.Instance) (ctrl.Result, error) {
	ref := *metav1.NewControllerRef(instance, api.GroupVersion.WithKind("Instance"))
	p := &pass{operator: o, owner: instance, ownerRef: ref, set: ref, spec: *instance.Spec.DeepCopy()}
	if set := metav1.GetControllerOf(instance); set != nil {
		p.set = *set
	} else if instance.DeletionTimestamp == nil {
		return ctrl.Result{}, nil // orphaned on purpose, or not made by a set
	}
	if err := errors.Join(p.load(ctx), p.addFinalizer(ctx)); err != nil {
		return ctrl.Result{}, err
	}
	if instance.DeletionTimestamp != nil {
		willDeleteAll(p, p.pods)
		return ctrl.Result{}, p.finalize(ctx)
	}

	pod := p.pods[instance.Name]
	status := *instance.Status.DeepCopy()
	status.ObservedGeneration, status.PodState = instance.Generation, p.podState(pod)
	status.UpdateRevision = plan.Revision(p.spec)
	if p.cause == nil {
		p.ensureMember(instance.Name)
		if p.isOutdated(ctx, instance.Name) {
			p.updatePod(ctx, pod)
		}
	}

	members := []api.MemberStatus{{Name: instance.Name, DesiredState: api.Active, PodState: status.PodState}}
	err := p.finish(ctx, &status.Conditions, members)
	if !equality.Semantic.DeepEqual(instance.Status, status) {
		instance.Status = status
		err = errors.Join(err, p.updateSubresource(ctx, "status", instance))
	}
	return p.recheck(members), err
}

func usesClaim(instance *api.Instance, claim string) bool {
	return slices.ContainsFunc(instance.Spec.VolumeClaims, func(c api.VolumeClaim) bool { return plan.ClaimName(c, instance.Name) == claim })
}
