package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
)

var earlyReady = Scenario{
	Name:  "early-ready",
	Story: "a new generation is published beside the last one's upToDate, so a request succeeds early",
	Fault: "--old-stale-up-to-date",
	Rule:  "early-ready",
	// The wrong status stands for one action. This gives its readers time to believe it on a busy machine.
	prepare: func(node *kubelet.Options) { node.ActionTime = max(node.ActionTime, time.Second) },
	play:    playEarlyReady,
}

func playEarlyReady(ctx context.Context, t *take) (Outcome, error) {
	request, err := t.Reconfigure(ctx, SetName, map[string]string{"maxmemory-policy": "allkeys-lru"})
	if err != nil {
		return Outcome{}, err
	}
	if err := t.AwaitSucceed(ctx, request); err != nil {
		return Outcome{}, err
	}
	landed, err := t.podsWithHash(ctx)
	outcome := Outcome{fmt.Sprintf("When the request succeeded, %d of %d Pods had the new config.", landed, t.Replicas), landed < t.Replicas}
	// The set's own word is what is in doubt, so the end of the rollout is read from the Pods.
	waited := t.Await(ctx, request, func() bool {
		landed, err := t.podsWithHash(ctx)
		return err == nil && landed == t.Replicas
	})
	return outcome, errors.Join(err, waited, t.AwaitReady(ctx, t.set))
}
