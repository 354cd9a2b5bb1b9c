package history

import "iter"

// generations is a map that forgets its older half when the newer one is full. Unlike an LRU list
// it allocates nothing per entry, which matters on every watch event and every read.
type generations[K comparable, V any] struct {
	young, old map[K]V
	// bytes is what was put into young, where the caller counts that.
	bytes int
}

func (g *generations[K, V]) get(key K) (V, bool) {
	if value, ok := g.young[key]; ok {
		return value, true
	}
	value, ok := g.old[key]
	return value, ok
}

// generationBytes bounds each half.
const generationBytes = 4 << 20

func (g *generations[K, V]) put(key K, value V, limit, bytes int) {
	if g.bytes += bytes; len(g.young) >= limit || g.bytes > generationBytes {
		g.bytes = bytes
		clear(g.old)
		g.young, g.old = g.old, g.young
	}
	if g.young == nil {
		g.young = map[K]V{}
	}
	delete(g.old, key)
	g.young[key] = value
}

func (g *generations[K, V]) values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, half := range []map[K]V{g.young, g.old} {
			for _, value := range half {
				if !yield(value) {
					return
				}
			}
		}
	}
}
