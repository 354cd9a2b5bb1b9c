package model

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// Period is a stretch of time, with both of its ends.
type Period struct{ From, To Time }

// Stretch widens p to hold another period. The zero Period holds nothing.
func (p *Period) Stretch(from, to Time) { stretch(&p.From, &p.To, from, to) }

func stretch(start, end *Time, from, to Time) {
	if *end == 0 {
		*start = from
	}
	*start, *end = min(*start, from), max(*end, to)
}

// Periods may overlap, until they are merged.
type Periods []Period

// Merged returns the same time as periods that are in order and apart. It reuses ps.
func (ps Periods) Merged() Periods {
	slices.SortFunc(ps, func(a, b Period) int { return cmp.Compare(a.From, b.From) })
	merged := ps[:0]
	for _, p := range ps {
		if last := len(merged) - 1; last >= 0 && p.From <= merged[last].To {
			merged[last].To = max(merged[last].To, p.To)
		} else {
			merged = append(merged, p)
		}
	}
	return merged
}

// Length counts each moment once.
func (ps Periods) Length() (total time.Duration) {
	for _, p := range slices.Clone(ps).Merged() {
		total += p.To.Sub(p.From)
	}
	return total
}

// next gives the first of some merged periods that does not end before t.
func (ps Periods) next(t Time) (_ Period, found bool) {
	if i := sort.Search(len(ps), func(i int) bool { return ps[i].To >= t }); i < len(ps) {
		return ps[i], true
	}
	return Period{}, false
}

func (ps Periods) overlap(from, to Time) bool {
	p, found := ps.next(from)
	return found && p.From <= to
}
