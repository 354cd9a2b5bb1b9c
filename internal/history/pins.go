package history

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pinsPerObject bounds a reconcile that reads or writes one object again and again.
const pinsPerObject = 8

// Pins holds the versions that one caller was handed, for as long as it may write them back. A slow
// action outlives any window of recent versions, so the base is pinned when it is read.
type Pins struct {
	// Limit is the number of objects after which the oldest pins may be forgotten.
	Limit int

	mu      sync.Mutex
	objects generations[types.UID, *pin]
}

type pin struct {
	Version
	// holder is the Go object that was filled, and label the resourceVersion that it was left with.
	// Where label is not the Version's own, the pin is for holder alone.
	holder client.Object
	label  string
	older  *pin
}

// Add pins v as what holder now contains.
func (p *Pins) Add(holder client.Object, v Version) {
	p.add(&pin{Version: v, holder: holder, label: holder.GetResourceVersion()})
}

// AddItem pins v as an item of a list. It names no holder, which would keep the whole list alive.
func (p *Pins) AddItem(v Version) {
	p.add(&pin{Version: v, label: v.ResourceVersion()})
}

func (p *Pins) add(added *pin) {
	if !added.Known() || added.Object.GetUID() == "" {
		return
	}
	uid := added.Object.GetUID()
	p.mu.Lock()
	defer p.mu.Unlock()
	added.older, _ = p.objects.get(uid)
	for last, n := added, 1; last != nil; last, n = last.older, n+1 {
		if n == pinsPerObject {
			last.older = nil
		}
	}
	p.objects.put(uid, added, p.Limit)
}

// Base returns the version that obj, or the object it was copied from, started as. certain is false
// where there is none, or where that version was handed out both whole and transformed.
func (p *Pins) Base(obj client.Object) (base Version, certain bool) {
	label, goType := obj.GetResourceVersion(), reflect.TypeOf(obj)
	p.mu.Lock()
	defer p.mu.Unlock()
	candidate, _ := p.objects.get(obj.GetUID())
	for ; candidate != nil; candidate = candidate.older {
		switch {
		case candidate.label != label || reflect.TypeOf(candidate.Object) != goType:
		case candidate.holder == obj:
			return candidate.Version, true
		case candidate.ResourceVersion() != label:
		case !base.Known():
			base, certain = candidate.Version, true
		case base.Transformed != candidate.Transformed:
			certain = false
		}
	}
	return base, certain
}

type pinsKey struct{}

// WithPins gives one reconcile pins of its own.
func WithPins(ctx context.Context, pins *Pins) context.Context {
	return context.WithValue(ctx, pinsKey{}, pins)
}

// PinsFrom returns the reconcile's pins, or nil outside one.
func PinsFrom(ctx context.Context) *Pins {
	pins, _ := ctx.Value(pinsKey{}).(*Pins)
	return pins
}
