//go:build readyourwrites

package middleware_test

import (
	"context"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// These need controller-runtime v0.25.

func readYourWrites(s *setup) {
	s.manager.Client.Cache = &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}
}

func TestRolloutWithReadYourWrites(t *testing.T) {
	t.Parallel()
	checkRollout(t, readYourWrites)
}

func TestReadYourWritesHoldsAfterAPatch(t *testing.T) {
	t.Parallel()
	op := newOperator(t, readYourWrites, patching).start()
	w := create(t, &Widget{ObjectMeta: named(op.namespace, "w")})
	op.run(func(ctx context.Context) {
		op.read(ctx, w)
		for _, value := range []string{"a", "b", "c", "d", "e"} {
			rival(t, w, "status", `{"status":{"phase":"`+value+`"}}`)
			w.Labels = map[string]string{"step": value}
			must(t, op.Update(ctx, w))
			must(t, op.Get(ctx, client.ObjectKeyFromObject(w), w))
			equal(t, "label read back", w.Labels["step"], value)
		}
	})
	if notes := only(t, reconcilesOf(op.stop(), "script")).Notes; notes != nil {
		equal(t, "writes missed", len(notes.Missed), 0)
	}
}
