package recorder

import (
	"reflect"
	"sync"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciletrace/reconciletrace/internal/history"
)

const (
	// maxSightings bounds the objects that a key remembers from one reconcile to the next, and
	// sightingBytes the copies among them.
	maxSightings  = 32
	sightingBytes = 1 << 20
	// memoryBytes bounds what all keys remember together.
	memoryBytes = 4 << 20
)

// sighting is one object as a reconcile first read it and as it last saw it. They are diffed only
// when a later reconcile that did something finds the object changed. One with no name stands for a list.
type sighting struct {
	gvk kschema.GroupVersionKind
	key types.NamespacedName
	// first and last are unknown where the object was not found.
	first, last history.Version
	// read is false where the reconcile wrote the object without reading it.
	read bool
	// lost is true where there was no room for the object.
	lost bool
}

func (p *Pass) sight(gvk kschema.GroupVersionKind, key types.NamespacedName, version history.Version, written bool) {
	known := findSighting(p.sightings, gvk, key)
	switch {
	case known == nil && len(p.sightings) < maxSightings:
		p.sightings = append(p.sightings, sighting{gvk: gvk, key: key, first: version, read: !written})
		known = &p.sightings[len(p.sightings)-1]
	case known == nil || known.lost || known.last.Known() && !history.Older(known.last.ResourceVersion(), version.ResourceVersion()):
		return
	}
	if bytes := version.Bytes(); p.sighted+bytes <= sightingBytes {
		known.last, p.sighted = version, p.sighted+bytes
	} else {
		*known = sighting{gvk: gvk, key: key, lost: true}
	}
}

func findSighting(sightings []sighting, gvk kschema.GroupVersionKind, key types.NamespacedName) *sighting {
	for i := range sightings {
		if s := &sightings[i]; s.key == key && s.gvk == gvk {
			return s
		}
	}
	return nil
}

// lookedFor returns a reconcile's sighting of an object, or of the list that did not hold it.
func lookedFor(sightings []sighting, object sighting) (_ sighting, looked bool) {
	found := findSighting(sightings, object.gvk, object.key)
	for _, namespace := range []string{object.key.Namespace, ""} {
		if found == nil && len(sightings) < maxSightings {
			found = findSighting(sightings, object.gvk, types.NamespacedName{Namespace: namespace})
		}
	}
	if found == nil || found.lost {
		return sighting{}, false
	}
	return *found, true
}

type memoryKey struct {
	controller *Controller
	Key
}

// memory holds what each key's previous reconcile saw.
type memory struct {
	versions *history.History

	mu   sync.Mutex
	keys *history.Budget[memoryKey, []sighting]
}

func newMemory(versions *history.History) *memory {
	return &memory{versions: versions, keys: history.NewBudget[memoryKey, []sighting](memoryBytes, nil)}
}

func (m *memory) take(key memoryKey) []sighting {
	m.mu.Lock()
	defer m.mu.Unlock()
	previous, _ := m.keys.Get(key)
	m.keys.Remove(key)
	return previous
}

func (m *memory) keep(key memoryKey, sightings []sighting) {
	bytes := m.lighten(sightings)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.keys.Put(key, sightings, bytes)
}

// reweigh counts the objects that informers have let go of, and drops the copies that they hold by now.
func (m *memory) reweigh() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.keys.Reweigh(m.lighten)
}

func (m *memory) lighten(sightings []sighting) (bytes int) {
	for i := range sightings {
		s := &sightings[i]
		s.first, s.last = history.Version{}, m.versions.Lighten(s.gvk, s.last)
		bytes += s.last.Bytes()
	}
	return bytes + (1+cap(sightings))*int(reflect.TypeFor[sighting]().Size())
}
