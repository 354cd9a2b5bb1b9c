package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var hotLoop = Rule{
	ID:    "hot-loop",
	Fault: "Our own write wakes us, without end and without progress.",
	Evidence: `Each reconcile was woken by the write of the one before, and wrote the same fields again. Where those
		hold only the time, or values that come round again, four turns are enough while the loop still runs, and
		ten otherwise. Other values may be progress: they need twenty turns and no end, or forty where none is a
		number, and are suspected unless fifty go by with no end. The finding names the volatile field.`,
	Healthy: `A heartbeat on a timer; phases that advance to an end; the one reconcile that follows a write.`,
	Fix: `Remove the volatile field, or write it only when something else changed; meta.SetStatusCondition keeps
		lastTransitionTime still. A generation predicate also stops the loop, but it drops label and annotation
		changes too, so it comes second.`,
	check:  checkHotLoop,
	causes: []string{"lost-race", "throttled", "stale-read", "stalled", "no-op-write"},
}

// Turns of a loop that are evidence.
const (
	fewTurns     = 4
	endedTurns   = 10
	unclearTurns = 20
	certainTurns = 50
)

func checkHotLoop(ix *index) (faults []*fault) {
	for _, passes := range ix.requests.all {
		// chain are the reconciles that wrote since one rested, and woken counts those that we caused.
		var chain []*collector.Reconcile
		woken := 0
		finish := func(running bool) {
			if woken >= fewTurns && 2*woken > len(chain) {
				faults = append(faults, judgeLoop(chain, running))
			}
			chain, woken = chain[:0], 0
		}
		for i, pass := range passes {
			switch wrote := slices.ContainsFunc(pass.Calls, stored); {
			case !wrote && leaving(pass) && i > 0 && !leaving(passes[i-1]):
				finish(len(chain) > 0 && stillTurning(chain, pass.Start))
			case !wrote && (!succeeded(pass) || len(passNotes(pass).Missed) > 0 || slices.ContainsFunc(pass.Calls, troubled)):
				// It stumbled over the cache's lag, which a loop at full speed often does.
			case !wrote:
				finish(false)
			case onTimer(pass):
				finish(false)
				chain = append(chain, pass)
			default:
				// A reconcile that failed runs again whatever it wrote.
				if i > 0 && selfWoken(pass, passes[i-1]) && !retries(pass) && !slices.ContainsFunc(pass.Calls, troubled) {
					woken++
				}
				chain = append(chain, pass)
			}
		}
		finish(len(chain) > 0 && stillTurning(chain, chain[0].Process.End) && wholeSince(&last(chain).Span))
	}
	return faults
}

func selfWoken(pass, previous *collector.Reconcile) bool {
	if len(pass.Triggers) == 0 { // the queue is not visible
		return previous.Result == schema.Done && slices.ContainsFunc(previous.Calls, func(c *collector.Call) bool {
			return stored(c) && c.Version == pass.Version
		})
	}
	return slices.ContainsFunc(pass.Triggers, byOwnWrite) && !slices.ContainsFunc(pass.Triggers, byOutsider)
}

// stillTurning reports whether a loop's next turn was not yet overdue at some moment.
func stillTurning(chain []*collector.Reconcile, at collector.Time) bool {
	period := last(chain).End.Sub(chain[0].Start) / time.Duration(len(chain))
	return at.Sub(last(chain).End) < lasting+again*period
}

func judgeLoop(chain []*collector.Reconcile, running bool) *fault {
	type mark struct {
		place
		value string
	}
	// Turns count from the last write to a new place, and idle ones from the last new value.
	chain = chain[max(0, len(chain)-lately):]
	visits, values := map[place]int{}, map[mark]bool{}
	turns, idle, counts := 0, 0, false
	for _, pass := range chain {
		turns, idle = turns+1, idle+1
		for e := range effects(pass) {
			if visits[e.place]++; visits[e.place] == 1 {
				turns, idle = 0, 0
			}
			if m := (mark{e.place, e.change.New}); !values[m] && !isClock(e.change) && e.change.Op != schema.Reorder {
				values[m], idle = true, 0
				counts = counts || visits[e.place] > 1 && !strings.HasPrefix(m.value, "#")
			}
		}
	}
	confidence := Proven
	switch {
	case idle >= endedTurns, running && idle >= fewTurns, running && turns >= certainTurns:
	case running && turns >= unclearTurns, !counts && turns >= 2*unclearTurns:
		confidence = Suspected
	default:
		return nil
	}

	loop := chain[len(chain)-turns:]
	volatile := slices.Collect(effects(last(loop)))
	volatile = where(volatile, func(e effect) bool { return e.call != nil })
	slices.SortStableFunc(volatile, func(a, b effect) int { return visits[b.place] - visits[a.place] })
	call := volatile[0].call
	f := faultIn(confidence, call)
	f.citePasses(loop...)
	f.Count = turns
	f.Summary = fmt.Sprintf("Our own %s woke the controller to write it again, %d times in %s.",
		method(call), turns, terminal.Duration(last(loop).End.Sub(loop[0].Start)))
	f.detail("Volatile", some(distinct(texts(volatile, func(e effect) string {
		if e.call == call && e.change.Path != "" {
			return describe(e.change)
		}
		return e.String()
	}))))
	f.Fix = "remove the volatile field, or write it only when something else changed. A generation predicate would also drop annotation changes."
	return f
}
