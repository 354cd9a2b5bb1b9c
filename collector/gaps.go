package collector

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/trace"
)

// started is a reconcile that is known to have begun.
type started struct {
	seq int64
	at  Time
}

func findGaps(r *Recording, drops []*dropped, stops []*stopped) {
	for _, d := range drops {
		d.Process.Dropped = max(d.Process.Dropped, d.Total)
		d.Process.addGap(Gap{From: d.Start, To: d.End})
	}
	known := map[*Process][]started{}
	for _, pass := range r.Reconciles {
		known[pass.Process] = append(known[pass.Process], started{pass.Seq, pass.Start})
		if missing := pass.Children - pass.children(); missing > 0 {
			pass.Process.addGap(Gap{From: pass.Start, To: pass.End, Children: missing})
		}
	}
	for _, stop := range stops {
		if stop.Reconciles > 0 {
			known[stop.Process] = append(known[stop.Process], started{stop.Reconciles + 1, stop.Start})
		}
	}
	// A reconcile that hangs has no span, and none was lost.
	hanging := map[trace.TraceID]bool{}
	for _, stall := range r.Stalls {
		if !stall.Queued && stall.Reconcile == nil {
			known[stall.Process] = append(known[stall.Process], started{stall.Seq, stall.Start})
			hanging[stall.TraceID] = true
		}
	}
	for _, call := range r.Calls {
		if call.Reconcile == nil && call.Controller != "" && call.Parent.IsValid() && !call.Process.External && !hanging[call.TraceID] {
			call.Process.addGap(Gap{From: call.Start, To: call.End})
		}
	}
	// What precedes a recording that begins late is missing only before its start, unless a
	// convergence reaches back there.
	cutOff, lacking := map[*Process]Time{}, map[*Process]int64{}
	for _, c := range r.Convergences {
		if missing := c.Reconciles - int64(len(c.Passes)); missing > 0 {
			cutOff[c.Process] = cmp.Or(cutOff[c.Process], c.Start)
			lacking[c.Process] += missing
		}
	}
	for _, p := range r.Processes {
		p.addSequenceGaps(known[p], cutOff[p])
		p.addTailGap(known[p], lacking[p])
		p.mergeGaps()
	}
}

func (r *Reconcile) children() int64 {
	count := len(r.Calls)
	if r.Steps != nil {
		count += len(r.Steps.Pending) + len(r.Steps.Actions) + len(r.Steps.Schedules)
	}
	return int64(count)
}

func (p *Process) addGap(gap Gap) { p.Gaps = append(p.Gaps, gap) }

// addSequenceGaps finds the reconciles that are not among known. cutOff is the start of the first
// convergence that lacks some, or zero.
func (p *Process) addSequenceGaps(known []started, cutOff Time) {
	known = slices.DeleteFunc(known, func(s started) bool { return s.seq <= 0 })
	slices.SortFunc(known, func(a, b started) int { return cmp.Or(cmp.Compare(a.seq, b.seq), cmp.Compare(a.at, b.at)) })
	for i, next := range known {
		switch {
		case i == 0 && next.seq > 1 && cutOff != 0 && cutOff < next.at:
			p.addGap(Gap{To: next.at - 1, Reconciles: next.seq - 1})
		case i == 0 && next.seq > 1:
			p.addGap(Gap{To: p.Start - 1, Reconciles: next.seq - 1})
		case i > 0 && next.seq > known[i-1].seq+1:
			last := known[i-1]
			p.addGap(Gap{From: min(last.at, next.at), To: max(last.at, next.at), Reconciles: next.seq - last.seq - 1})
		}
	}
}

// addTailGap finds a process's last reconciles missing, where no "stop tracing" span shows it and its
// convergences lack more than the other gaps account for.
func (p *Process) addTailGap(known []started, lacking int64) {
	for _, gap := range p.Gaps {
		lacking -= gap.Reconciles
	}
	if lacking <= 0 {
		return
	}
	last := p.Start
	for _, s := range known {
		last = max(last, s.at)
	}
	p.addGap(Gap{From: last, To: p.End, Reconciles: lacking})
}

func (p *Process) mergeGaps() {
	slices.SortFunc(p.Gaps, func(a, b Gap) int { return cmp.Compare(a.From, b.From) })
	merged := p.Gaps[:0]
	for _, gap := range p.Gaps {
		if len(merged) == 0 || gap.From > merged[len(merged)-1].To {
			merged = append(merged, gap)
			continue
		}
		last := &merged[len(merged)-1]
		last.To = max(last.To, gap.To)
		last.Reconciles += gap.Reconciles
		last.Children += gap.Children
	}
	p.Gaps = merged
}
