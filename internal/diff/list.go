package diff

import (
	"slices"

	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
	"github.com/reconciletrace/reconciletrace/model"
)

func keyOf(entry node, key string) string {
	if key == fieldpath.Itself {
		return entry.text()
	}
	return entry.member(key).text()
}

// keysOf gives each entry's key, or false if one is missing or repeated.
func keysOf(entries node, key string) ([]string, bool) {
	keys := make([]string, entries.len())
	for i := range keys {
		keys[i] = keyOf(entries.entry(i), key)
	}
	sorted := slices.Clone(keys)
	slices.Sort(sorted)
	return keys, !slices.Contains(keys, "") && len(slices.Compact(sorted)) == len(keys)
}

// lists compares two lists, of which one may be absent. An entry without a key is shown at its new
// index, or at its old one if it was removed.
func (w *walker) lists(a, b node) {
	start := 0
	for n := min(a.len(), b.len()); start < n && same(a.entry(start), b.entry(start)); {
		start++
	}
	if start == a.len() && start == b.len() {
		return
	}
	m := newMatching(a, b, start)
	key := w.at.ListKey()
	var oldKeys, newKeys []string
	if key != "" {
		var oldOK, newOK bool
		oldKeys, oldOK = keysOf(a, key)
		if newKeys, newOK = keysOf(b, key); !oldOK || !newOK {
			key = ""
		}
	}
	if key != "" {
		matchBy(m, func(i int) string { return oldKeys[i] }, func(j int) string { return newKeys[j] })
	} else {
		m.matchUnkeyed()
	}
	// An Apply states a list of scalars whole; of any other list it may state some entries only.
	whole := !w.stated || key == "" && b.entry(0).shape() == scalar
	if whole && m.reordered() {
		w.emit(model.Reorder, a, b)
	}
	if key == "" {
		m.matchNeighbours()
	}

	for i := start; whole && i < a.len() && !w.full(); i++ {
		if !m.taken[i] {
			w.at = append(w.at, fieldpath.Entry(key, oldKeys, i))
			w.emit(model.Remove, a.entry(i), node{})
			w.leave()
		}
	}
	for j := start; j < b.len() && !w.full(); j++ {
		if m.identical[j] {
			continue
		}
		w.at = append(w.at, fieldpath.Entry(key, newKeys, j))
		if i := m.old[j]; i == unmatched {
			w.emit(model.Add, node{}, b.entry(j))
		} else if x, y := a.entry(i), b.entry(j); !same(x, y) {
			w.values(x, y)
		}
		w.leave()
	}
}

const unmatched = -1

// A matching pairs the entries of an old list a with those of a new list b.
type matching struct {
	a, b node
	// old and identical are by new index; taken is by old index.
	old       []int
	identical []bool
	taken     []bool
}

// newMatching pairs the first start entries, which are known to be the same.
func newMatching(a, b node, start int) *matching {
	flags := make([]bool, a.len()+b.len())
	m := &matching{a: a, b: b, old: make([]int, b.len()), taken: flags[:a.len()], identical: flags[a.len():]}
	for j := range m.old {
		m.old[j] = unmatched
		if j < start {
			m.pair(j, j, true)
		}
	}
	return m
}

func (m *matching) pair(i, j int, identical bool) {
	m.old[j], m.taken[i], m.identical[j] = i, true, identical
}

// matchUnkeyed pairs entries by content and then by name. The cheap passes come first, and usually
// leave the others nothing to do.
func (m *matching) matchUnkeyed() {
	i, j := len(m.taken)-1, len(m.old)-1
	for ; i >= 0 && j >= 0 && !m.taken[i] && m.old[j] == unmatched && same(m.a.entry(i), m.b.entry(j)); i, j = i-1, j-1 {
		m.pair(i, j, true)
	}
	m.matchRuns()
	matchBy(m, func(i int) uint64 { return m.a.entry(i).digest() | 1 }, func(j int) uint64 { return m.b.entry(j).digest() | 1 })
	matchBy(m, func(i int) string { return keyOf(m.a.entry(i), "name") }, func(j int) string { return keyOf(m.b.entry(j), "name") })
}

// matchRuns looks for each entry where a small edit would have left it: after the last match, one
// further, or in its own place. Scalars repeat, so two that are equal need not belong together.
func (m *matching) matchRuns() {
	next := 0
	for j := range m.old {
		for _, i := range [...]int{next, next + 1, j} {
			if m.old[j] != unmatched || i >= len(m.taken) || m.taken[i] {
				continue
			}
			if x := m.a.entry(i); x.shape() != scalar && same(x, m.b.entry(j)) {
				m.pair(i, j, true)
			}
		}
		if m.old[j] != unmatched {
			next = m.old[j] + 1
		}
	}
}

// matchBy pairs, in order, the unmatched entries that have the same non-zero identity.
func matchBy[K comparable](m *matching, ofOld, ofNew func(int) K) {
	if !slices.Contains(m.taken, false) || !slices.Contains(m.old, unmatched) {
		return
	}
	var none K
	waiting := map[K][]int{}
	for i, taken := range m.taken {
		if taken {
			continue
		}
		if id := ofOld(i); id != none {
			waiting[id] = append(waiting[id], i)
		}
	}
	for j, i := range m.old {
		if i != unmatched {
			continue
		}
		id := ofNew(j)
		if queue := waiting[id]; len(queue) > 0 {
			m.pair(queue[0], j, false)
			waiting[id] = queue[1:]
		}
	}
}

// matchNeighbours takes an entry that stands where an unmatched one stood for an edit of it, unless
// both have a name.
func (m *matching) matchNeighbours() {
	next := 0
	for j, i := range m.old {
		if i == unmatched && next < len(m.taken) && !m.taken[next] &&
			(keyOf(m.a.entry(next), "name") == "" || keyOf(m.b.entry(j), "name") == "") {
			m.pair(next, j, false)
		}
		if m.old[j] != unmatched {
			next = m.old[j] + 1
		}
	}
}

func (m *matching) reordered() bool {
	last := unmatched
	for _, i := range m.old {
		if i != unmatched {
			if i < last {
				return true
			}
			last = i
		}
	}
	return false
}
