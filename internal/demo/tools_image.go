package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconciletrace/reconciletrace/reconcilers/agent"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

var toolsImage = Scenario{
	Name:  "tools-image",
	Story: "a new image for the operator's own sidecar restarts every database",
	Fault: "--old-recreate-for-tools",
	Rule:  "needless-restart",
	shape: func(spec *api.InstanceSetSpec) { spec.PodUpgradePolicy = api.ReCreate },
	play:  playToolsImage,
}

func playToolsImage(ctx context.Context, t *take) (Outcome, error) {
	before, err := t.Pods(ctx, SetName)
	if err != nil {
		return Outcome{}, err
	}
	if err := t.Edit(ctx, t.set, func(spec *api.InstanceSetSpec) { spec.Template.Containers[1].Image = ToolsImage + ":1.1" }); err != nil {
		return Outcome{}, err
	}
	waited := t.AwaitReady(ctx, t.set)
	after, err := t.Pods(ctx, SetName)
	restarted := slices.DeleteFunc(after, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(before, func(old corev1.Pod) bool { return old.UID == pod.UID })
	})
	return Outcome{
		Summary:  fmt.Sprintf("%d of %d databases were restarted, with %d switchover calls.", len(restarted), t.Replicas, t.calls(agent.Switchover)),
		Suffered: len(restarted) > 0,
	}, errors.Join(waited, err)
}
