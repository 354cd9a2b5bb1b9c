package trace

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/recorder"
	"github.com/reconciletrace/reconciletrace/model"
)

// Pending records that item, on obj, is at current and should be at desired. The rollout stays
// open until a reconcile reports nothing pending. The strings are recorded as they are, unless one is
// known to be a secret, so pass a hash.
func Pending(ctx context.Context, obj client.Object, item, current, desired string) {
	if running := recorder.ReconcileFrom(ctx); running != nil {
		running.Pending(ctx, obj, model.Pending{Item: item, Current: current, Desired: desired})
	}
}

// Action runs do, a side effect on obj outside the API server, and returns its error. The context
// that do gets carries the action's span; see Inject. name becomes part of the span's name, so it
// should be a constant.
func Action(ctx context.Context, obj client.Object, name string, do func(context.Context) error) error {
	if running := recorder.ReconcileFrom(ctx); running != nil {
		return running.Action(ctx, obj, name, do)
	}
	return do(ctx)
}

// Decision is how a reconciler chose to write an object, or why it chose not to.
type Decision struct {
	// Write is the kind of write, such as "InPlace" or "Recreate".
	Write string
	// Policy is the setting that decided.
	Policy string
	Reason string
	// Held is true where the write is not made now.
	Held bool
}

// Schedule records a decision about obj.
func Schedule(ctx context.Context, obj client.Object, d Decision) {
	if running := recorder.ReconcileFrom(ctx); running != nil {
		running.Schedule(ctx, obj, model.Schedule{Decision: d.Write, Policy: d.Policy, Reason: d.Reason, Held: d.Held})
	}
}
