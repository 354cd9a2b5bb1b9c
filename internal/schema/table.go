package schema

import (
	"hash/maphash"
	"sync"

	"github.com/reconciletrace/reconciletrace/model"
)

// noObject stands for an Object that a span leaves out.
var noObject model.Object

// Table holds one copy of each object, call site and path of a recording, for all of its Decoders.
// The zero value is ready for use.
type Table struct {
	mu sync.Mutex
	// objects is by hash, which saves a second copy of each as its key. A collision takes the next free hash.
	objects map[uint64]*model.Object
	texts   map[string]string
}

func (t *Table) object(o *model.Object) *model.Object {
	if *o == noObject {
		return &noObject
	}
	hash := maphash.Comparable(seed, *o)
	t.mu.Lock()
	defer t.mu.Unlock()
	for ; t.objects[hash] != nil; hash++ {
		if known := t.objects[hash]; *known == *o {
			return known
		}
	}
	if t.objects == nil {
		t.objects = map[uint64]*model.Object{}
	}
	t.objects[hash] = new(*o)
	return t.objects[hash]
}

func (t *Table) text(text []byte) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	known, ok := t.texts[string(text)]
	if !ok {
		if t.texts == nil {
			t.texts = map[string]string{}
		}
		known = string(text)
		t.texts[known] = known
	}
	return known
}
