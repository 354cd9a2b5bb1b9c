package reconcilers

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/reconcilers/agent"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
	"github.com/reconciletrace/reconciletrace/reconcilers/internal/plan"
	"github.com/reconciletrace/reconciletrace/trace"
)

// ensureMember plans a member's volumes, and its Pod where there is none that could run.
func (p *pass) ensureMember(name string) {
	for _, want := range p.spec.VolumeClaims {
		storage := corev1.ResourceList{corev1.ResourceStorage: want.Storage}
		switch live := p.claims[plan.ClaimName(want, name)]; {
		case live == nil:
			claim := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:        corev1.VolumeResourceRequirements{Requests: storage},
				StorageClassName: want.StorageClassName,
			}}
			claim.Name = plan.ClaimName(want, name)
			p.willCreate(claim, p.set)
		case live.Status.Phase == corev1.ClaimBound && live.Spec.Resources.Requests.Storage().Cmp(want.Storage) < 0:
			grown := live.DeepCopy()
			grown.Spec.Resources.Requests = storage
			p.willUpdate(live, grown)
		}
	}
	switch pod := p.pods[name]; {
	case pod == nil:
		p.willCreate(plan.NewPod(name, p.spec), p.ownerRef)
	case pod.Status.Phase == corev1.PodFailed:
		p.willDelete(pod)
	}
}

// isOutdated reports whether a member has a Pod that needs an update, and traces why.
func (p *pass) isOutdated(ctx context.Context, name string) bool {
	pod := p.pods[name]
	if pod == nil || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed {
		return false
	}
	d, err := p.rules.Decide(pod, p.spec, p.definition)
	if err != nil {
		p.block(api.ReasonMalformedConfigHash, err)
	}
	for _, difference := range d.Differences {
		trace.Pending(ctx, pod, difference.Item, difference.Current, difference.Desired)
	}
	return d.Write != plan.None
}

// updatePod runs an outdated Pod's actions and plans its write. It reports whether the rollout may go on.
func (p *pass) updatePod(ctx context.Context, pod *corev1.Pod) bool {
	d, err := p.rules.Decide(pod, p.spec, p.definition)
	if err != nil {
		trace.Schedule(ctx, pod, trace.Decision{Write: string(plan.None), Reason: "the hash annotation is malformed", Held: true})
		return false
	}
	decision := trace.Decision{Write: string(d.Write), Policy: d.Policy, Reason: d.Reason()}
	hold := func(why string) bool {
		decision.Held, decision.Reason = true, why
		trace.Schedule(ctx, pod, decision)
		return false
	}
	if d.Write == plan.Refuse {
		p.block(api.ReasonRecreateRefused, fmt.Errorf("%s forbids recreating Pod %s for: %s", d.Policy, pod.Name, d.Reason()))
		return hold("a new Pod is needed for: " + d.Reason())
	}
	if pod.Status.Phase != corev1.PodRunning {
		// There is no agent yet. The rest of the update may be what lets the Pod start.
		if d.Write == plan.InPlace && len(d.Configs) == len(d.Differences) {
			return hold("the agent is not running yet")
		}
		d.Configs = nil
	}
	if err := p.act(ctx, pod, d); err != nil {
		p.block(api.ReasonActionFailed, err)
		p.failedAction = err
		return hold("an action failed")
	}

	trace.Schedule(ctx, pod, decision)
	if d.Write == plan.Recreate {
		p.willDelete(pod)
	} else {
		p.writes = append(p.writes, func(ctx context.Context) error { return p.writeInPlace(ctx, pod, d) })
	}
	return true
}

func (p *pass) act(ctx context.Context, pod *corev1.Pod, d plan.Decision) error {
	// A Pod that is not ready has no role to hand over, and asking would block its repair.
	if d.Switchover && p.podState(pod).Ready {
		if err := p.agents.Call(ctx, pod, agent.Switchover, nil); err != nil {
			return err
		}
	}
	for _, config := range d.Configs {
		// Read live: a cached copy could be older than the hash that will be recorded for it.
		parameters := &corev1.ConfigMap{}
		if err := p.live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: configMapName(p.set.Name, config.Name)}, parameters); err != nil {
			return err
		}
		if err := p.agents.Call(ctx, pod, agent.Reconfigure, parameters.Data); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) writeInPlace(ctx context.Context, pod *corev1.Pod, d plan.Decision) error {
	if d.Resize {
		pod = plan.Resized(pod, p.spec)
		if p.rules.Old.HashOnResize {
			return p.updateSubresource(ctx, "resize", plan.Updated(pod, p.spec, d))
		}
		// /resize answers 200 and keeps only the resources, so the rest needs a write of its own.
		if err := p.updateSubresource(ctx, "resize", pod); err != nil {
			return err
		}
	}
	return p.update(ctx, pod, plan.Updated(pod, p.spec, d))
}

func (p *pass) podState(pod *corev1.Pod) api.PodState {
	return p.rules.PodState(pod, p.claims, p.spec, p.definition, time.Now())
}

func configMapName(set, config string) string { return set + "-" + config }
