package rollout

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/reconciletrace/reconciletrace/internal/readiness"
	"github.com/reconciletrace/reconciletrace/model"
)

// bench drives one rollout by a clock that the test sets, in seconds, and writes down each trace that ends.
type bench struct {
	*Rollout
	traces  int
	ended   []string
	reports []*model.Report
	cluster cluster
}

type benchTrace struct {
	bench *bench
	id    int
}

func at(seconds float64) time.Time {
	return time.Unix(1000, 0).Add(time.Duration(seconds * float64(time.Second)))
}

func (t benchTrace) ID() string { return strconv.Itoa(t.id) }

func (t benchTrace) Wait(w *model.Wait, from, to time.Time) {
	t.bench.ended = append(t.bench.ended, fmt.Sprintf("%s from %s to %s", w.SpanName(), from.Sub(at(0)), to.Sub(at(0))))
}

func (t benchTrace) Report(r *model.Report, _ time.Time) {
	t.bench.reports = append(t.bench.reports, r)
}

func (t benchTrace) End(r *model.Rollout, _, end time.Time) {
	text := fmt.Sprintf("%s at %s", r.Ending, end.Sub(at(0)))
	if r.Left != "" {
		text += ": " + string(r.Left)
	}
	if r.Continued {
		text += ", continued"
	}
	t.bench.ended = append(t.bench.ended, text)
}

func newBench(external bool) *bench {
	b := &bench{}
	config := &Config{Settle: time.Second, External: external, Cluster: &b.cluster, Open: func(time.Time, Trace) Trace {
		b.traces++
		return benchTrace{b, b.traces}
	}}
	b.Rollout = Start(config, "widget", model.Object{Kind: "Widget", Name: "w", UID: "w"}, at(0))
	return b
}

func write(outcome model.Outcome) *model.Call {
	return &model.Call{Verb: model.Update, Object: &model.Object{Kind: "Pod", Name: "p"}, Outcome: outcome, Notes: &model.CallNotes{}}
}

func (b *bench) reconcile(end float64, result model.Result, own Own, outcomes ...model.Outcome) {
	work := Work{Spans: 1}
	for _, outcome := range outcomes {
		work.AddCall(write(outcome), nil, at(end))
	}
	work.Return(result, 0)
	b.Reconciled(work, own, slices.Values([]Seen{}), at(end))
}

// tick lets each second pass until the given one, or until the rollout is over.
func (b *bench) tick(from, to float64, queue Queue) {
	for now := from; now <= to; now++ {
		if b.config.Refill(); b.Due(at(now)) && b.Tick(at(now), queue) {
			return
		}
	}
}

func TestEndings(t *testing.T) {
	behind := Own{Ours: true, Status: readiness.Status{Condition: model.Waiting, Behind: true}}
	for name, tc := range map[string]struct {
		external bool
		play     func(*bench)
		want     []string
	}{
		"nothing to do": {play: func(b *bench) { b.reconcile(1, model.Done, Own{}, model.Unchanged) }, want: []string{"idle at 1s"}},
		"the quiet after the work does not count": {play: func(b *bench) {
			b.reconcile(1, model.Done, Own{}, model.Applied)
			b.reconcile(1.5, model.Done, Own{}, model.Unchanged)
			b.tick(2, 9, Queue{})
		}, want: []string{"converged at 1s"}},
		"a timer alone is no work": {play: func(b *bench) {
			b.reconcile(1, model.RequeueAfter, Own{}, model.Applied)
			b.tick(2, 9, Queue{Delay: model.NextTimer})
		}, want: []string{"converged at 1s"}},
		"a backoff holds it open": {play: func(b *bench) {
			b.reconcile(1, model.Failed, Own{}, model.Conflict)
			b.tick(2, 30, Queue{Delay: model.NextTimer})
			b.reconcile(31, model.Done, Own{})
			b.tick(32, 40, Queue{})
		}, want: []string{"converged at 31s"}},
		"a status behind its generation holds it open": {play: func(b *bench) {
			b.reconcile(1, model.Done, behind)
			b.tick(2, 30, Queue{})
			b.Stop(at(31), Queue{})
		}, want: []string{"unsettled at 31s: status behind generation"}},
		"an edit ends one that is at rest": {play: func(b *bench) {
			b.reconcile(1, model.Done, Own{}, model.Applied)
			b.Arrive(at(1.1), Change)
		}, want: []string{"converged at 1s"}},
		"its object is gone": {play: func(b *bench) {
			b.reconcile(1, model.Done, Own{Gone: true}, model.Applied)
			b.tick(2, 9, Queue{})
		}, want: []string{"deleted at 1s"}},
		"a long one goes on in linked traces": {play: func(b *bench) {
			b.reconcile(1, model.Failed, Own{})
			b.tick(2, 700, Queue{Delay: model.NextRetry})
		}, want: []string{"unsettled at 5m0s: failed reconcile, continued", "unsettled at 10m0s: failed reconcile, continued"}},
		"from outside a lost write that is not retried expires": {external: true, play: func(b *bench) {
			b.Called(write(model.Conflict), nil, nil, at(1))
			b.tick(2, 9, Queue{})
		}, want: []string{"converged at 1s"}},
		"from outside a refused write stays": {external: true, play: func(b *bench) {
			b.Called(write(model.Rejected), nil, nil, at(1))
			b.tick(2, 60, Queue{})
			b.Stop(at(61), Queue{})
		}, want: []string{"unsettled at 1m1s: failed write"}},
	} {
		b := newBench(tc.external)
		if tc.play(b); !slices.Equal(b.ended, tc.want) {
			t.Errorf("%s: got %q, want %q", name, b.ended, tc.want)
		}
	}
}
