// Package series has the operations on slices that the standard library lacks. All keep the order.
package series

import "slices"

// Last needs a series that is not empty.
func Last[T any](series []T) T { return series[len(series)-1] }

// First gives up to n members.
func First[S ~[]T, T any](series S, n int) S { return series[:min(n, len(series))] }

// Ends gives the first few and the last of a long series.
func Ends[T any](series []T) []T {
	const head = 3
	if len(series) <= head+1 {
		return series
	}
	return append(series[:head:head], Last(series))
}

// Where gives the members to keep.
func Where[S ~[]T, T any](series S, keep func(T) bool) (kept S) {
	// Growing by steps would leave several times a long result's size as garbage.
	const long = 256
	for i, member := range series {
		if keep(member) {
			if len(kept) == long {
				kept = slices.Grow(kept, len(series)-i)
			}
			kept = append(kept, member)
		}
	}
	return kept
}

// Without is the opposite of Where. It returns series itself where nothing is dropped.
func Without[T any](series []T, drop func(T) bool) []T {
	if !slices.ContainsFunc(series, drop) {
		return series
	}
	return slices.DeleteFunc(slices.Clone(series), drop)
}

// Split cuts a series between the neighbours that are apart.
func Split[T any](series []T, apart func(a, b T) bool) (parts [][]T) {
	start := 0
	for i := range series {
		if i+1 == len(series) || apart(series[i], series[i+1]) {
			parts, start = append(parts, series[start:i+1]), i+1
		}
	}
	return parts
}

// Distinct leaves out repeats.
func Distinct[T comparable](series []T) []T {
	seen := map[T]bool{}
	return Where(series, func(member T) bool {
		first := !seen[member]
		seen[member] = true
		return first
	})
}

// Map converts each member.
func Map[T, U any](series []T, convert func(T) U) []U {
	all := make([]U, len(series))
	for i, member := range series {
		all[i] = convert(member)
	}
	return all
}

// Commonest gives the largest group.
func Commonest[T any, K comparable](series []T, key func(T) K) (largest []T) {
	for _, group := range GroupBy(series, key) {
		if len(group) > len(largest) {
			largest = group
		}
	}
	return largest
}

// GroupBy orders the groups by their first member.
func GroupBy[T any, K comparable](series []T, key func(T) K) [][]T {
	switch len(series) {
	case 0:
		return nil
	case 1:
		return [][]T{series}
	}
	return NewGrouping(series, key).All
}

// Grouping is the result of GroupBy, with a way to find a group by its key.
type Grouping[T any, K comparable] struct {
	All    [][]T
	places map[K]int32
}

// Place gives a group's index in All.
func (g Grouping[T, K]) Place(key K) (_ int, found bool) {
	place, found := g.places[key]
	return int(place), found
}

// Of gives a group, or nil.
func (g Grouping[T, K]) Of(key K) []T {
	if place, found := g.places[key]; found {
		return g.All[place]
	}
	return nil
}

// NewGrouping groups a series.
func NewGrouping[T any, K comparable](series []T, key func(T) K) Grouping[T, K] {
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
	return Grouping[T, K]{groups, places}
}
