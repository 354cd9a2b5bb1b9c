package reconcilers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
	"github.com/reconciletrace/reconciletrace/reconcilers/internal/plan"
	"github.com/reconciletrace/reconciletrace/trace"
)

// setPass is a pass over an InstanceSet. Its members are its pods or, with the Instance API, its instances.
type setPass struct {
	pass
	object     *api.InstanceSet
	instances  map[string]*api.Instance
	configMaps map[string]*corev1.ConfigMap
}

// reconcileSet plans in this order: finalizer, deletion, status, revisions, replicas, update.
// Actions run while it plans. Then it commits, the set's status last.
func (o *operator) reconcileSet(ctx context.Context, set *api.InstanceSet) (ctrl.Result, error) {
	ref := *metav1.NewControllerRef(set, api.GroupVersion.WithKind("InstanceSet"))
	p := &setPass{pass: pass{operator: o, owner: set, ownerRef: ref, set: ref, spec: *set.Spec.InstanceSpec.DeepCopy()}, object: set}
	if err := errors.Join(p.loadSet(ctx), p.addFinalizer(ctx)); err != nil {
		return ctrl.Result{}, err
	}
	if set.DeletionTimestamp != nil {
		willDeleteAll(&p.pass, p.instances)
		willDeleteAll(&p.pass, p.pods)
		willDeleteAll(&p.pass, p.claims)
		willDeleteAll(&p.pass, p.configMaps)
		return ctrl.Result{}, p.finalize(ctx)
	}

	members := p.members()
	status := p.rules.Status(set, members)
	if p.cause == nil {
		p.scale(members)
		p.rollOut(ctx, members)
	}

	err := p.finish(ctx, &status.Conditions, status.Instances)
	result := p.recheck(members)
	if set.Status.ObservedGeneration != set.Generation {
		result.RequeueAfter = soon // for the status step, which this pass skipped
	}
	if !equality.Semantic.DeepEqual(set.Status, status) {
		set.Status = status
		err = errors.Join(err, p.updateSubresource(ctx, "status", set))
	}
	return result, err
}

func (p *setPass) loadSet(ctx context.Context) (err error) {
	if p.instances, err = children[*api.Instance](ctx, &p.pass, &api.InstanceList{}, p.set); err != nil {
		return err
	}
	if p.configMaps, err = children[*corev1.ConfigMap](ctx, &p.pass, &corev1.ConfigMapList{}, p.set); err != nil {
		return err
	}
	return p.load(ctx)
}

func (p *setPass) members() []api.MemberStatus {
	states := map[string]api.PodState{}
	for name, pod := range p.pods {
		states[name] = p.podState(pod)
	}
	for name, instance := range p.instances {
		states[name] = plan.InstanceState(instance, p.spec)
	}
	return plan.Entries(p.object, states)
}

// scale plans what is missing and removes the members that are not Active.
func (p *setPass) scale(members []api.MemberStatus) {
	for _, config := range p.spec.Configs {
		if name := configMapName(p.set.Name, config.Name); p.configMaps[name] == nil {
			p.willCreate(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: plan.Defaults(p.definition, config.Name)}, p.set)
		}
	}
	for _, member := range members {
		pod, instance := p.pods[member.Name], p.instances[member.Name]
		switch active := member.DesiredState == api.Active; {
		case active && !p.object.Spec.InstanceAPI:
			p.ensureMember(member.Name)
		case active && instance == nil:
			p.willCreate(&api.Instance{
				ObjectMeta: metav1.ObjectMeta{Name: member.Name, Finalizers: []string{api.Finalizer}},
				Spec:       *p.spec.DeepCopy(),
			}, p.set)
		case !active && pod != nil:
			p.willDelete(pod)
		case !active && instance != nil:
			p.willDelete(instance)
		}
	}
}

// rollOut updates the outdated members whose turn it is.
func (p *setPass) rollOut(ctx context.Context, entries []api.MemberStatus) {
	var members []plan.Member
	for _, entry := range entries {
		if entry.DesiredState != api.Active {
			continue
		}
		member := plan.Member{Name: entry.Name, Role: entry.Role, Busy: !entry.Available, Outdated: p.isOutdated(ctx, entry.Name)}
		if instance := p.instances[entry.Name]; instance != nil && instance.DeletionTimestamp == nil {
			member.Outdated = p.isInstanceOutdated(ctx, instance)
			member.Busy = member.Busy || !plan.Settled(instance)
		}
		members = append(members, member)
	}

	next := plan.Next(members, p.object.Spec, p.definition.Roles)
	budget := fmt.Sprintf("maxUnavailable=%d memberPlan=%s", p.object.Spec.MaxUnavailable, cmp.Or(p.object.Spec.MemberPlan, api.Parallel))
	if len(next) == 0 && slices.ContainsFunc(members, func(m plan.Member) bool { return m.Outdated }) {
		trace.Schedule(ctx, p.object, trace.Decision{Write: string(plan.None), Policy: budget, Reason: "waiting for a member to become available", Held: true})
	}
	for _, name := range next {
		if instance := p.instances[name]; instance != nil {
			handed := instance.DeepCopy()
			p.spec.DeepCopyInto(&handed.Spec)
			trace.Schedule(ctx, instance, trace.Decision{Write: string(plan.InPlace), Policy: budget, Reason: "spec"})
			p.willUpdate(instance, handed)
		} else if !p.updatePod(ctx, p.pods[name]) {
			return
		}
	}
}

// isInstanceOutdated reports whether an Instance lacks the set's spec. What blocks one that has it blocks the set.
func (p *setPass) isInstanceOutdated(ctx context.Context, instance *api.Instance) bool {
	if !plan.HasSpec(instance, p.spec) {
		trace.Pending(ctx, instance, "spec", plan.Hash(instance.Spec), plan.Hash(p.spec))
		return true
	}
	if cause := blocker(instance.Status.Conditions, instance.Generation); cause != nil {
		p.block(cause.Reason, errors.New(cause.Message))
	}
	return false
}

// blocker returns the Ready condition if it names a problem with this generation.
func blocker(conditions []metav1.Condition, generation int64) *metav1.Condition {
	ready := meta.FindStatusCondition(conditions, api.Ready)
	if ready == nil || ready.ObservedGeneration != generation || ready.Reason == api.ReasonProgressing || ready.Reason == api.ReasonConverged {
		return nil
	}
	return ready
}
