// Package metrics holds the toolkit's Prometheus metrics. Every label has a bounded set of values.
package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// The metrics. They show on controller-runtime's endpoint after Register.
var (
	Rollouts = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "rtrace_convergence_seconds",
		Help:    "Time from a change until ready, by how it ended: converged, deleted, failed, superseded or unsettled.",
		Buckets: []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900},
	}, []string{"controller", "outcome"})
	Writes = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "rtrace_writes_total",
		Help: "Writes by outcome: applied, unchanged, discarded, conflict, rejected or unknown. Deleting what is absent and creating what exists count as unchanged.",
	}, []string{"controller", "verb", "outcome"})
	Conflicts = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "rtrace_conflicts_total",
		Help: "Conflicts by the field manager that won.",
	}, []string{"controller", "rival"})
	Patches = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "rtrace_metadata_patches_total",
		Help: "Metadata-only Updates sent as patches, by result: guarded, locked, or fallback to the Update.",
	}, []string{"result"})
	Stalled = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "rtrace_stalled",
		Help: "Overdue work now, by state: running reconciles or queued keys.",
	}, []string{"controller", "state"})
	Unfinished = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "rtrace_unfinished_rollouts",
		Help: "Rollouts that are open now, by what is left. The reason is blocked where what they wait for is failing, and no progress after 10 still minutes.",
	}, []string{"controller", "reason"})
	Dropped = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "rtrace_dropped_spans_total",
		Help: "Spans lost because a buffer was full or an export failed.",
	})
)

// Register adds the metrics to controller-runtime's registry, once however often it is called.
var Register = sync.OnceFunc(func() {
	metrics.Registry.MustRegister(Rollouts, Writes, Conflicts, Patches, Stalled, Unfinished, Dropped)
	for _, result := range []string{"guarded", "locked", "fallback"} {
		Patches.WithLabelValues(result)
	}
})

// AddController starts a controller's rare series at zero: Prometheus cannot see the increase with
// which a series is born.
func AddController(name string) {
	for _, outcome := range []string{"converged", "deleted", "failed", "superseded", "unsettled"} {
		Rollouts.WithLabelValues(name, outcome)
	}
}

// maxRivals bounds the rival label: anyone who can write an object chooses a field manager's name.
const maxRivals = 32

var rivals = struct {
	sync.Mutex
	seen map[string]bool
}{seen: map[string]bool{}}

// Rival gives the label value for a field manager.
func Rival(manager string) string {
	if manager == "" {
		return "unknown"
	}
	rivals.Lock()
	defer rivals.Unlock()
	if !rivals.seen[manager] && len(rivals.seen) >= maxRivals {
		return "other"
	}
	rivals.seen[manager] = true
	return manager
}
