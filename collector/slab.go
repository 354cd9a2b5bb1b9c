package collector

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/reconciletrace/reconciletrace/model"
)

// slab allocates spans in blocks, which wastes nothing on the allocator's size classes.
type slab[T any] struct{ blocks [][]T }

// next returns the item that keep would add.
func (s *slab[T]) next() *T {
	const smallest, doublings = 8, 8
	last := len(s.blocks) - 1
	if last < 0 || len(s.blocks[last]) == cap(s.blocks[last]) {
		block := slices.Grow([]T(nil), smallest<<min(len(s.blocks), doublings))
		// A fresh page that is read before it is written faults twice.
		clear(block[:cap(block)])
		s.blocks, last = append(s.blocks, block), last+1
	}
	block := s.blocks[last]
	return &block[:len(block)+1][len(block)]
}

func (s *slab[T]) keep() {
	block := &s.blocks[len(s.blocks)-1]
	*block = (*block)[:len(*block)+1]
}

// gather returns one type's spans from all parts, in order of start and without duplicates.
func gather[T any, P interface {
	*T
	AsSpan() *model.Span
}](parts []*part, of func(*part) *slab[T]) []P {
	var blocks [][]T
	count := 0
	for _, p := range parts {
		for _, block := range of(p).blocks {
			blocks, count = append(blocks, block), count+len(block)
		}
	}
	if count == 0 {
		return nil
	}
	// The start is copied so that sorting seldom has to follow a pointer.
	type keyed struct {
		start model.Time
		item  P
	}
	all := make([]keyed, 0, count)
	for _, block := range blocks {
		for i := range block {
			all = append(all, keyed{P(&block[i]).AsSpan().Start, &block[i]})
		}
	}
	order := func(a, b keyed) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		x, y := a.item.AsSpan(), b.item.AsSpan()
		return cmp.Or(cmp.Compare(x.End, y.End), bytes.Compare(x.ID[:], y.ID[:]), bytes.Compare(x.TraceID[:], y.TraceID[:]))
	}
	slices.SortFunc(all, order)
	items := make([]P, 0, count)
	for i, k := range all {
		if i == 0 || order(all[i-1], k) != 0 {
			items = append(items, k.item)
		}
	}
	return items
}
