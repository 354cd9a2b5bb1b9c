package diagnose

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

// moment is an entry that is put into words only if it is shown.
type moment struct {
	at      collector.Time
	process *collector.Process
	// shape is the same for entries that differ only in versions and times, and zero for any that
	// is never folded.
	shape uint64
	tell  func() Entry
}

func momentOf(span *collector.Span, shape uint64, tell func() Entry) moment {
	return moment{span.Start, span.Process, shape, func() Entry {
		entry := tell()
		entry.Duration, entry.Span = span.Duration(), Evidence{span.TraceID.String(), span.ID.String()}
		return entry
	}}
}

func remark(at collector.Time, kind, summary string) moment {
	return moment{at: at, tell: func() Entry { return Entry{Type: kind, Summary: summary} }}
}

func (s *subject) moments() []moment {
	var moments []moment
	for _, pass := range s.involved {
		moments = append(moments, momentOf(&pass.Span, shapeOf(pass, pass.Calls), func() Entry { return s.tellPass(pass) }))
	}
	for _, call := range s.calls {
		moments = append(moments, momentOf(&call.Span, shapeOf(nil, []*collector.Call{call}), func() Entry {
			return Entry{Type: "call", Controller: call.Controller, Summary: callText(call), Failed: troubled(call), Details: callDetails(call)}
		}))
	}
	for _, event := range s.filtered {
		moments = append(moments, momentOf(&event.Span, 0, func() Entry {
			return Entry{Type: "filtered", Controller: event.Controller, Summary: filteredText(event)}
		}))
	}
	for _, stall := range s.stalls {
		m := momentOf(&stall.Span, 0, func() Entry {
			return Entry{Type: "stalled", Controller: stall.Controller, Summary: stallText(stall), Failed: true}
		})
		m.at = stall.End
		moments = append(moments, m)
	}
	for _, c := range s.Convergences {
		if s.is(c.Object) && (c.Ending == schema.Converged || c.Ending == schema.Deleted) {
			m := momentOf(&c.Span, 0, func() Entry {
				return Entry{Type: "ending", Controller: c.Controller, Summary: fmt.Sprintf("%s after %s and %s", c.Ending,
					terminal.Count(c.Writes, "write"), terminal.Count(c.Conflicts, "conflict"))}
			})
			m.at = c.End
			moments = append(moments, m)
		}
	}
	byTime := func(a, b moment) int { return cmp.Compare(a.at, b.at) }
	slices.SortStableFunc(moments, byTime)

	var remarks []moment
	for i, own := range groupBy(moments, func(m moment) *collector.Process { return m.process }) {
		process := own[0].process
		if i > 0 {
			remarks = append(remarks, remark(own[0].at, "process", fmt.Sprintf("another process takes part: %s (%s)", process.Service, process.ID)))
		}
		for _, gap := range process.Gaps {
			if gap.To >= own[0].at {
				remarks = append(remarks, remark(max(gap.From, own[0].at), "gap", "spans are missing until "+clock(gap.To)))
			}
		}
	}
	if len(remarks) > 0 {
		moments = append(remarks, moments...)
		slices.SortStableFunc(moments, byTime)
	}
	return moments
}

var shapeSeed = maphash.MakeSeed()

// shapeOf hashes what a reconcile did and what came of it. pass may be nil.
func shapeOf(pass *collector.Reconcile, calls []*collector.Call) uint64 {
	var h maphash.Hash
	h.SetSeed(shapeSeed)
	if pass != nil {
		maphash.WriteComparable(&h, [...]string{pass.Controller, pass.Object.Name, string(pass.Result), pass.Error})
		maphash.WriteComparable(&h, [...]int{len(steps(pass).Pending), len(steps(pass).Actions)})
	}
	for _, call := range calls {
		maphash.WriteComparable(&h, [...]string{call.Verb, call.Subresource, call.Object.Kind, call.Object.Name, string(call.Outcome)})
		for _, change := range call.Intent {
			maphash.WriteComparable(&h, change.Path)
		}
	}
	return h.Sum64() | 1
}

// foldRepeats keeps the first and the last of a run of like entries.
func foldRepeats(moments []moment) []moment {
	var folded []moment
	for len(moments) > 0 {
		n := 1
		for n < len(moments) && moments[0].shape != 0 && moments[n].shape == moments[0].shape {
			n++
		}
		if n < foldedRepeats {
			folded = append(folded, moments[:n]...)
		} else {
			summary := fmt.Sprintf("… %d more like it in %s", n-2, terminal.Duration(moments[n-1].at.Sub(moments[1].at)))
			folded = append(folded, moments[0], remark(moments[1].at, "repeats", summary), moments[n-1])
		}
		moments = moments[n:]
	}
	return folded
}

func clock(t collector.Time) string { return t.UTC().Format(clockLayout) }

const clockLayout = "15:04:05.000"

func filteredText(event *collector.Filtered) string {
	text := fmt.Sprintf("the %s of %s%s was filtered", event.Why, event.Object, atVersion(event.Version))
	if event.Count > 1 {
		text += fmt.Sprintf(", as were %d before it", event.Count-1)
	}
	if len(event.Changes) > 0 {
		text += ": " + changesBy(event.Changes)
	}
	return text
}

func stallText(stall *collector.Stall) string {
	if stall.Queued {
		return fmt.Sprintf("queued for %s; the workers are held by %s", terminal.Duration(stall.Duration()), holders(stall))
	}
	text := fmt.Sprintf("a reconcile has run for %s and is in %s", terminal.Duration(stall.Duration()), inFlight(stall.In))
	if stall.Cause != "" {
		text += ", whose informer cannot list: " + stall.Cause
	}
	return text
}
