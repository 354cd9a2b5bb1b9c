package rule

import (
	"cmp"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/model"
)

// DefaultPatience is a Deployment's progress deadline.
const DefaultPatience = 10 * time.Minute

// Facts are a recording as rules read it. They leave out what cannot be judged: a reconcile that has
// lost some of its spans, with the rest of them, and one that a shutdown interrupted. Every series is
// in order of start.
type Facts struct {
	Recording *model.Recording
	// Patience is how long an operator may wait, with nothing failing and nothing moving.
	Patience time.Duration
	Calls    []*model.Call
	// Histories are the writes to each named object, across processes, without dry runs.
	Histories [][]*model.Call
	// Series are the reconciles of each key that has some.
	Series [][]*model.Reconcile

	histories series.Grouping[*model.Call, model.Object]
	// shared tells, for each history, how widely it was written.
	shared []sharing
	keys   map[*model.Key]*keyFacts
	// keysFor gives the keys that name each object. Few recordings need it.
	keysFor func() map[model.Object][]*model.Key
}

type keyFacts struct {
	reconciles []*model.Reconcile
	// interrupted is the start of the reconcile that a shutdown cut short, if one did.
	interrupted model.Time

	classify sync.Once
	classes  [][]class
}

// NewFacts arranges a recording. A patience of zero is DefaultPatience.
func NewFacts(recording *model.Recording, patience time.Duration) *Facts {
	f := &Facts{Recording: recording, Patience: cmp.Or(patience, DefaultPatience), keys: make(map[*model.Key]*keyFacts, len(recording.Keys))}
	var building sync.WaitGroup
	building.Go(f.addCalls)
	for _, key := range recording.Keys {
		k := &keyFacts{reconciles: series.Without(key.Reconciles, func(r *model.Reconcile) bool { return r.Damaged || r.Interrupted })}
		if n := len(key.Reconciles); n > 0 && key.Reconciles[n-1].Interrupted {
			k.interrupted = key.Reconciles[n-1].Start
		}
		if f.keys[key] = k; len(k.reconciles) > 0 {
			f.Series = append(f.Series, k.reconciles)
		}
	}
	f.keysFor = sync.OnceValue(func() map[model.Object][]*model.Key {
		byObject := map[model.Object][]*model.Key{}
		for _, reconciles := range f.Series {
			last := series.Last(reconciles)
			byObject[last.Object.Named()] = append(byObject[last.Object.Named()], last.Key)
		}
		return byObject
	})
	building.Wait()
	return f
}

func (f *Facts) addCalls() {
	f.Calls = series.Without(f.Recording.Calls, func(c *model.Call) bool { return c.Orphaned || c.Reconcile != nil && c.Reconcile.Damaged })
	writes := series.Without(f.Calls, func(c *model.Call) bool { return !c.IsWrite() || c.DryRun })
	f.histories = series.NewGrouping(writes, func(c *model.Call) model.Object { return c.Object.Named() })
	f.Histories, f.shared = f.histories.All, make([]sharing, len(f.histories.All))
	for i, history := range f.Histories {
		f.shared[i] = sharingOf(history)
	}
}

// sharing says which keys of a process write one object.
type sharing int

const (
	oneKey sharing = iota
	oneKeyOfEachController
	keysOfOneController
)

func sharingOf(history []*model.Call) (widest sharing) {
	firsts := history[:1:1] // Each controller's first write.
	for _, call := range history[1:] {
		if call.Process != history[0].Process {
			continue
		}
		switch i := slices.IndexFunc(firsts, func(c *model.Call) bool { return c.Controller == call.Controller }); {
		case i >= 0 && firsts[i].Key != call.Key:
			return keysOfOneController
		case i < 0 && call.Key != history[0].Key:
			firsts, widest = append(firsts, call), oneKeyOfEachController
		}
	}
	return widest
}

// Reconciles gives those of one key.
func (f *Facts) Reconciles(key *model.Key) []*model.Reconcile { return f.keys[key].reconciles }

// KeysFor gives the keys that name an object, of any controller and process.
func (f *Facts) KeysFor(object *model.Object) []*model.Key { return f.keysFor()[object.Named()] }

// Writes gives those to one object.
func (f *Facts) Writes(object *model.Object) []*model.Call { return f.histories.Of(object.Named()) }

// Previous gives the key's reconcile just before r, or nil where there is none or that is unknown.
func (f *Facts) Previous(r *model.Reconcile) *model.Reconcile {
	earlier := startedBefore(f.Reconciles(r.Key), r.Start)
	if len(earlier) == 0 || !r.Key.Complete(series.Last(earlier).Start, r.Start) {
		return nil
	}
	return series.Last(earlier)
}

// Next is the opposite of Previous.
func (f *Facts) Next(r *model.Reconcile) *model.Reconcile {
	later := startedAfter(f.Reconciles(r.Key), r.Start)
	if len(later) == 0 || !r.Key.Complete(r.Start, later[0].Start) {
		return nil
	}
	return later[0]
}

// Runs finds the longest stretches of one key's spans that all qualify, with none missing between.
func Runs[R model.Record](spans []R, qualifies func(R) bool) (runs [][]R) {
	start := 0
	for i, span := range spans {
		if i > start && !spans[i-1].AsSpan().Key.Complete(spans[i-1].AsSpan().Start, span.AsSpan().Start) {
			runs, start = append(runs, spans[start:i]), i
		}
		if !qualifies(span) {
			if start < i {
				runs = append(runs, spans[start:i])
			}
			start = i + 1
		}
	}
	if start < len(spans) {
		runs = append(runs, spans[start:])
	}
	return runs
}

func startedAfter[R model.Record](spans []R, t model.Time) []R {
	return spans[sort.Search(len(spans), func(i int) bool { return spans[i].AsSpan().Start > t }):]
}

func startedBefore[R model.Record](spans []R, t model.Time) []R {
	return spans[:len(spans)-len(startedAfter(spans, t-1))]
}
