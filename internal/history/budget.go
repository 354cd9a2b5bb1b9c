package history

import (
	"math"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Budget is an LRU cache that is bounded in bytes. It is not safe for concurrent use.
type Budget[K comparable, V any] struct {
	entries *simplelru.LRU[K, *weighed[V]]
	free    int
}

type weighed[V any] struct {
	value V
	bytes int
}

// NewBudget makes a Budget. removed, if set, is told of each value that leaves.
func NewBudget[K comparable, V any](bytes int, removed func(V)) *Budget[K, V] {
	b := &Budget[K, V]{free: bytes}
	b.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ K, entry *weighed[V]) { // It fails only for a size below one.
		if b.free += entry.bytes; removed != nil {
			removed(entry.value)
		}
	})
	return b
}

// Put adds or replaces a value, and forgets the least lately used to make room.
func (b *Budget[K, V]) Put(key K, value V, bytes int) {
	b.entries.Remove(key)
	b.entries.Add(key, &weighed[V]{value, bytes})
	b.free -= bytes
	b.trim()
}

// Get counts as a use.
func (b *Budget[K, V]) Get(key K) (value V, found bool) {
	if entry, found := b.entries.Get(key); found {
		return entry.value, true
	}
	return value, false
}

// Newest returns up to n values, those that were used most lately.
func (b *Budget[K, V]) Newest(n int) (values []V) {
	for _, entry := range b.entries.Values()[max(0, b.Len()-n):] {
		values = append(values, entry.value)
	}
	return values
}

// Len counts the values.
func (b *Budget[K, V]) Len() int { return b.entries.Len() }

// Remove forgets a key.
func (b *Budget[K, V]) Remove(key K) { b.entries.Remove(key) }

// Reweigh is for values whose cost has changed since they were put.
func (b *Budget[K, V]) Reweigh(weigh func(V) int) {
	for _, entry := range b.entries.Values() {
		bytes := weigh(entry.value)
		b.free, entry.bytes = b.free+entry.bytes-bytes, bytes
	}
	b.trim()
}

func (b *Budget[K, V]) trim() {
	for b.free < 0 && b.entries.Len() > 1 {
		b.entries.RemoveOldest()
	}
}
