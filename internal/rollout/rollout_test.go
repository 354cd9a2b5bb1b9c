package rollout

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/reconciletrace/reconciletrace/model"
)

// bench drives one rollout by a clock that the test sets, in seconds, and writes down each trace that ends.
type bench struct {
	*Rollout
	traces int
	ended  []string
}

type benchTrace struct {
	bench *bench
	id    int
}

func at(seconds float64) time.Time {
	return time.Unix(1000, 0).Add(time.Duration(seconds * float64(time.Second)))
}

func (t benchTrace) ID() string { return strconv.Itoa(t.id) }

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
	config := &Config{Settle: time.Second, External: external, Open: func(time.Time, Trace) Trace {
		b.traces++
		return benchTrace{b, b.traces}
	}}
	b.Rollout = Start(config, "widget", model.Object{Kind: "Widget", Name: "w"}, at(0))
	return b
}

func write(outcome model.Outcome) *model.Call {
	return &model.Call{Verb: model.Update, Object: &model.Object{Kind: "Pod", Name: "p"}, Outcome: outcome, Notes: &model.CallNotes{}}
}

func (b *bench) reconcile(end float64, result model.Result, status Status, outcomes ...model.Outcome) {
	work := Work{Spans: 1}
	for _, outcome := range outcomes {
		work.AddCall(write(outcome), at(end))
	}
	work.Return(result)
	b.Reconciled(work, status, at(end))
}

// tick lets each second pass until the given one, or until the rollout is over.
func (b *bench) tick(from, to float64, queue Queue) {
	for now := from; now <= to && !b.Tick(at(now), queue); now++ {
		continue
	}
}

func TestEndings(t *testing.T) {
	behind := Status{State: model.State{Generation: 2, Observed: 1}}
	for name, tc := range map[string]struct {
		external bool
		play     func(*bench)
		want     []string
	}{
		"nothing to do": {play: func(b *bench) { b.reconcile(1, model.Done, Status{}, model.Unchanged) }, want: []string{"idle at 1s"}},
		"the quiet after the work does not count": {play: func(b *bench) {
			b.reconcile(1, model.Done, Status{}, model.Applied)
			b.reconcile(1.5, model.Done, Status{}, model.Unchanged)
			b.tick(2, 9, Queue{})
		}, want: []string{"converged at 1s"}},
		"a timer alone is no work": {play: func(b *bench) {
			b.reconcile(1, model.RequeueAfter, Status{}, model.Applied)
			b.tick(2, 9, Queue{Delayed: true})
		}, want: []string{"converged at 1s"}},
		"a backoff holds it open": {play: func(b *bench) {
			b.reconcile(1, model.Failed, Status{}, model.Conflict)
			b.tick(2, 30, Queue{Delayed: true})
			b.reconcile(31, model.Done, Status{})
			b.tick(32, 40, Queue{})
		}, want: []string{"converged at 31s"}},
		"a status behind its generation holds it open": {play: func(b *bench) {
			b.reconcile(1, model.Done, behind)
			b.tick(2, 30, Queue{})
			b.Stop(at(31), Queue{})
		}, want: []string{"unsettled at 31s: status behind generation"}},
		"an edit ends one that is at rest": {play: func(b *bench) {
			b.reconcile(1, model.Done, Status{}, model.Applied)
			b.Arrive(at(1.1), true)
		}, want: []string{"converged at 1s"}},
		"its object is gone": {play: func(b *bench) {
			b.reconcile(1, model.Done, Status{Gone: true}, model.Applied)
			b.tick(2, 9, Queue{})
		}, want: []string{"deleted at 1s"}},
		"a long one goes on in linked traces, until one passes with nothing due": {play: func(b *bench) {
			b.reconcile(1, model.Done, Status{}, model.Rejected)
			b.tick(2, 700, Queue{Delayed: true})
			b.tick(701, 2000, Queue{})
		}, want: []string{"unsettled at 5m0s: failed write, continued", "unsettled at 10m0s: failed write, continued", "unsettled at 15m0s: failed write"}},
		"from outside a lost write that is not retried expires": {external: true, play: func(b *bench) {
			b.Called(write(model.Conflict), at(1))
			b.tick(2, 9, Queue{})
		}, want: []string{"converged at 1s"}},
		"from outside a refused write stays": {external: true, play: func(b *bench) {
			b.Called(write(model.Rejected), at(1))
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
