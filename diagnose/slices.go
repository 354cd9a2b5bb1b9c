package diagnose

import "slices"

func last[T any](series []T) T { return series[len(series)-1] }

// groupBy keeps the order within each group, and orders the groups by their first member.
func groupBy[T any, K comparable](series []T, key func(T) K) [][]T {
	if len(series) == 1 {
		return [][]T{series}
	}
	return newGrouping(series, key).all
}

// grouping is the result of groupBy, with a way to find a group by its key.
type grouping[T any, K comparable] struct {
	all    [][]T
	places map[K]int32
}

func (g grouping[T, K]) of(key K) []T {
	if place, known := g.places[key]; known {
		return g.all[place]
	}
	return nil
}

func newGrouping[T any, K comparable](series []T, key func(T) K) grouping[T, K] {
	places := map[K]int32{}
	var sizes []int
	placeOf := make([]int32, len(series))
	for i, member := range series {
		k := key(member)
		place, known := places[k]
		if !known {
			place = int32(len(sizes))
			places[k], sizes = place, append(sizes, 0)
		}
		placeOf[i] = place
		sizes[place]++
	}
	// The groups share one array, since there may be a million small ones.
	groups, room := make([][]T, len(sizes)), make([]T, len(series))
	for place, size := range sizes {
		groups[place], room = room[:0:size], room[size:]
	}
	for i, member := range series {
		groups[placeOf[i]] = append(groups[placeOf[i]], member)
	}
	return grouping[T, K]{groups, places}
}

func where[T any](series []T, keep func(T) bool) []T {
	var kept []T
	for i, member := range series {
		if keep(member) {
			if len(kept) == lately { // Growing by steps would leave several times its size as garbage.
				kept = slices.Grow(kept, len(series)-i)
			}
			kept = append(kept, member)
		}
	}
	return kept
}

func distinct[T comparable](series []T) []T {
	seen := map[T]bool{}
	return where(series, func(member T) bool {
		first := !seen[member]
		seen[member] = true
		return first
	})
}

func texts[T any](series []T, text func(T) string) []string {
	all := make([]string, len(series))
	for i, member := range series {
		all[i] = text(member)
	}
	return all
}

// commonest gives the largest group of a series that is not empty.
func commonest[T any, K comparable](series []T, key func(T) K) []T {
	var largest []T
	for _, group := range groupBy(series, key) {
		if len(group) > len(largest) {
			largest = group
		}
	}
	return largest
}
