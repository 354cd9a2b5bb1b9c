package rollout

import (
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciletrace/reconciletrace/internal/readiness"
	"github.com/reconciletrace/reconciletrace/model"
)

// DefaultSettle is how much quiet ends a rollout that has no work left.
const DefaultSettle = time.Second

// Trace is one root span of a rollout.
type Trace interface {
	ID() string
	Wait(record *model.Wait, from, to time.Time)
	Report(record *model.Report, at time.Time)
	// End is given the start of the rollout's first trace, too.
	End(record *model.Rollout, began, end time.Time)
}

// Config is what some rollouts share, under one lock.
type Config struct {
	Settle time.Duration
	// External is true where only calls are seen, and no reconciles.
	External bool
	// Open starts a trace. after is nil, or the one that it carries on.
	Open    func(at time.Time, after Trace) Trace
	Cluster Cluster
	Judge   readiness.Judge
	// Watches, if set, reports whether a kind's events reach the controller.
	Watches func(kschema.GroupKind) bool
	// Warning, if set, gives the latest Warning Event about the object with a UID.
	Warning func(uid string) string

	looks, reports int
}

// Refill is called before each round of Ticks. However many rollouts are open, a round looks at few.
func (c *Config) Refill() { c.looks, c.reports = 128, 16 }

// Queue is what the key's controller is doing about it. From outside it is zero.
type Queue struct {
	Running bool
	// ReadyAt is since when the key has waited for a worker, if it does.
	ReadyAt time.Time
	// Delay is a timer or a retry that runs until Due.
	Delay model.Next
	Due   time.Time
}
