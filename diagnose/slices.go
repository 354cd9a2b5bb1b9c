package diagnose

func last[T any](series []T) T { return series[len(series)-1] }

// groupBy keeps the order within each group, and orders the groups by their first member.
func groupBy[T any, K comparable](series []T, key func(T) K) [][]T {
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
	return groups
}

func where[T any](series []T, keep func(T) bool) []T {
	var kept []T
	for _, member := range series {
		if keep(member) {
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
