package demo

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/reconciletrace/reconciletrace/internal/kubelet"
	"github.com/reconciletrace/reconciletrace/reconcilers/agent"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

var resize = Scenario{
	Name:  "resize",
	Story: "the config hash rides on a write to /resize, which answers 200 and drops it",
	Fault: "--old-hash-on-resize",
	Rule:  "discarded-write",
	// A switchover would move the role label while the Pod is being written: a second story.
	prepare: func(node *kubelet.Options) { node.Roles = false },
	shape:   limitMemory("256Mi"),
	play:    playResize,
}

func limitMemory(limit string) func(*api.InstanceSetSpec) {
	return func(spec *api.InstanceSetSpec) {
		spec.Template.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(limit)}
	}
}

func playResize(ctx context.Context, t *take) (Outcome, error) {
	if err := t.Edit(ctx, t.set, limitMemory("512Mi")); err != nil {
		return Outcome{}, err
	}
	request, err := t.Reconfigure(ctx, SetName, map[string]string{"maxmemory-policy": "allkeys-lru"})
	if err != nil {
		return Outcome{}, err
	}
	if err := t.Await(ctx, request, func() bool { return t.calls(agent.Reconfigure) > 0 }); err != nil {
		return Outcome{}, err
	}
	succeeded, err := t.succeedsInTime(ctx, request)
	if err != nil {
		return Outcome{}, err
	}
	landed, err := t.podsWithHash(ctx)
	verdict := "The request succeeded."
	if !succeeded {
		verdict = fmt.Sprintf("The request is still %s after %s.", request.Status.Phase, t.Timeout)
	}
	return Outcome{fmt.Sprintf("%s The new hash landed on %d of %d Pods.", verdict, landed, t.Replicas), !succeeded}, err
}
