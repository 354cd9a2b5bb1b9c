package demo

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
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
	edit:    editBoth,
	play:    playResize,
}

func limitMemory(limit string) func(*api.InstanceSetSpec) {
	return func(spec *api.InstanceSetSpec) {
		spec.Template.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(limit)}
	}
}

// editBoth changes the memory limit and a parameter in one generation, as a chart's upgrade would.
func editBoth(ctx context.Context, t *take) error {
	config := &corev1.ConfigMap{ObjectMeta: t.Meta(SetName + "-" + ConfigName)}
	if err := t.Client.Patch(ctx, config, client.RawPatch(types.MergePatchType, []byte(`{"data":{"hz":"20"}}`))); err != nil {
		return err
	}
	return t.Edit(ctx, t.set, func(spec *api.InstanceSetSpec) {
		limitMemory("512Mi")(spec)
		spec.Configs[0].Hash = "hz20"
	})
}

func playResize(ctx context.Context, t *take) (Outcome, error) {
	if err := t.Await(ctx, t.set, func() bool { return t.set.Status.ObservedGeneration == t.set.Generation }); err != nil {
		return Outcome{}, err
	}
	ready, err := t.inTime(ctx, func(ctx context.Context) error { return t.AwaitReady(ctx, t.set) })
	if err != nil {
		return Outcome{}, err
	}
	landed, err := t.podsWithHash(ctx)
	verdict := "The rollout finished."
	if !ready {
		verdict = fmt.Sprintf("The rollout is stuck after %s, with no error.", t.Timeout)
	}
	return Outcome{fmt.Sprintf("%s The new hash landed on %d of %d Pods.", verdict, landed, t.Replicas), !ready}, err
}
