package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

const mistypedImage = "redis:8.O"

var badImage = Scenario{
	Name:    "bad-image",
	Story:   "a request waits on its set, and the set on a Pod whose image tag has a letter O for a zero",
	Rule:    "blocked",
	prepare: func(node *kubelet.Options) { node.MissingImage, node.Roles = mistypedImage, false },
	play:    playBadImage,
}

func playBadImage(ctx context.Context, t *take) (Outcome, error) {
	image := "redis:8.0"
	if t.faulty {
		image = mistypedImage
		t.Timeout = rule.Lasting + 3*time.Second // A shorter failure is still in progress.
	}
	if err := t.Edit(ctx, t.set, func(spec *api.InstanceSetSpec) { spec.Template.Containers[0].Image = image }); err != nil {
		return Outcome{}, err
	}
	request, err := t.Reconfigure(ctx, SetName, map[string]string{"hz": "20"})
	if err != nil {
		return Outcome{}, err
	}
	done, err := t.inTime(ctx, func(ctx context.Context) error {
		return errors.Join(t.AwaitSucceed(ctx, request), t.AwaitReady(ctx, t.set))
	})
	if !done {
		return Outcome{fmt.Sprintf("With image %s, the request had not succeeded after %s, and the operator was quiet.", image, t.Timeout), true}, err
	}
	return Outcome{Summary: fmt.Sprintf("With image %s, the request succeeded.", image)}, err
}
