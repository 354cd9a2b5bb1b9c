package history

import (
	"container/list"
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// PinBytes bounds the memory that one Pins keeps alive.
	PinBytes = 4 << 20
	// pinsPerObject bounds a reconcile that reads or writes one object again and again.
	pinsPerObject = 8
	// The number of objects that stay pinned in one reconcile, and outside all of them.
	reconcilePins = 100_000
	lastingPins   = 512
	// reweighEvery is how often a long reconcile counts the objects that informers have let go of.
	reweighEvery = 5 * time.Second
)

// Pins holds the versions that one caller was handed, for as long as it may write them back. A slow
// action outlives any window of recent versions, so the base is pinned when it is read.
type Pins struct {
	// lasting is true outside a reconcile, where no end releases an informer's object.
	lasting bool

	mu      sync.Mutex
	objects generations[types.UID, []*pin]
	// heavy are the pins that cost memory, oldest first.
	heavy    list.List
	bytes    int
	weighed  time.Time
	released bool
}

// LastingPins are for the calls that no reconcile makes.
func LastingPins() *Pins { return &Pins{lasting: true} }

// A pin outlives its Object, so that what was handed out stays known where its content is not.
type pin struct {
	Version
	resourceVersion string
	goType          reflect.Type
	// holder is the address of the Go object that was filled. A pointer would keep that alive.
	holder uintptr
	// sender is the holder of a Sent version, kept so that no other object gets its address.
	sender client.Object

	place *list.Element
	bytes int
}

func address(obj client.Object) uintptr {
	if v := reflect.ValueOf(obj); v.Kind() == reflect.Pointer {
		return v.Pointer()
	}
	return 0
}

// Add pins v as what holder now contains.
func (p *Pins) Add(holder client.Object, v Version) {
	if v.Known() {
		p.add(holder, v, true)
	}
}

// Note is Add for an object that is not worth keeping. feed served it, and is nil for a live read.
// It matters only where the same version is pinned in another form, which is then in doubt.
func (p *Pins) Note(holder client.Object, feed *Feed) {
	p.add(holder, Version{Transformed: feed != nil && feed.transformed()}, false)
}

func (p *Pins) add(holder client.Object, v Version, always bool) {
	uid := holder.GetUID()
	added := &pin{Version: v, resourceVersion: holder.GetResourceVersion(), goType: reflect.TypeOf(holder), holder: address(holder)}
	if v.Sent {
		added.sender = holder
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	chain, _ := p.objects.get(uid)
	if p.released || uid == "" || !always && !slices.ContainsFunc(chain, func(old *pin) bool { return !old.sameForm(v) }) {
		return
	}
	limit := reconcilePins
	if p.lasting {
		limit = lastingPins
	}
	p.objects.put(uid, append(p.makeRoom(chain, added), added), limit, 0)
	if v.Known() && (v.lender == nil || p.lasting) {
		p.charge(added)
	}
	p.reweigh()
}

// Wants reports whether the next item of a list is worth pinning, after so many items whose copies
// took so many bytes. One list must not push out all that was read before it.
func (p *Pins) Wants(items, bytes int) bool {
	return bytes < PinBytes/2 && (!p.lasting || items < lastingPins)
}

// makeRoom removes from one object's pins those that added stands in for, and the oldest version's
// where there are too many. All pins of a version go together, or the rest would seem certain.
func (p *Pins) makeRoom(chain []*pin, added *pin) []*pin {
	oldest := ""
	if len(chain) >= pinsPerObject {
		oldest = chain[0].resourceVersion
	}
	return slices.DeleteFunc(chain, func(old *pin) bool {
		if old.holder == added.holder {
			old.holder = 0
		}
		gone := old.resourceVersion == oldest || old.resourceVersion == added.resourceVersion && old.goType == added.goType && old.sameForm(added.Version)
		if gone {
			p.empty(old)
		}
		return gone
	})
}

func (p *Pins) charge(added *pin) {
	added.bytes = added.ownSize()
	if added.sender != nil {
		added.bytes *= 2
	}
	added.place, p.bytes = p.heavy.PushBack(added), p.bytes+added.bytes
	for p.bytes > PinBytes && p.heavy.Len() > 1 {
		p.empty(p.heavy.Front().Value.(*pin))
	}
}

func (p *Pins) empty(old *pin) {
	if old.place != nil {
		p.heavy.Remove(old.place)
	}
	p.bytes -= old.bytes
	old.Object, old.Fields, old.sender, old.place, old.bytes = nil, nil, nil, nil, 0
}

// reweigh charges for the informers' objects that only a pin keeps alive by now.
func (p *Pins) reweigh() {
	if p.weighed.IsZero() {
		p.weighed = time.Now()
	}
	if time.Since(p.weighed) < reweighEvery {
		return
	}
	for chain := range p.objects.values() {
		for _, old := range chain {
			if old.place == nil && old.Known() && !old.stillLent() {
				p.charge(old)
			}
		}
	}
	p.weighed = time.Now()
}

// Base returns the version that obj, or the object it was copied from, started as. certain is false
// where there is none, where that version was handed out in several forms, and where the caller's
// changes may have reached it.
func (p *Pins) Base(obj client.Object) (base Version, certain bool) {
	resourceVersion, goType, holder := obj.GetResourceVersion(), reflect.TypeOf(obj), address(obj)
	p.mu.Lock()
	defer p.mu.Unlock()
	chain, _ := p.objects.get(obj.GetUID())
	forms := 0
	for _, candidate := range chain {
		switch {
		case candidate.resourceVersion != resourceVersion || candidate.goType != goType:
		case candidate.holder == holder && holder != 0:
			return candidate.Version, candidate.Known() && !candidate.Shared
		case !candidate.Sent:
			base, forms = candidate.Version, forms+1
		}
	}
	return base, forms == 1 && base.Known() && !base.Shared
}

// Forget drops what was Sent of an object, once a further write has put it in doubt.
func (p *Pins) Forget(uid types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	chain, _ := p.objects.get(uid)
	for _, old := range chain {
		if old.Sent {
			p.empty(old)
		}
	}
}

// Release lets go of everything at the end of a reconcile, whose context a goroutine may keep.
func (p *Pins) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.objects, p.released = generations[types.UID, []*pin]{}, true
	p.heavy.Init()
}

type pinsKey struct{}

// WithPins gives one reconcile pins of its own.
func WithPins(ctx context.Context, pins *Pins) context.Context {
	return context.WithValue(ctx, pinsKey{}, pins)
}

// PinsFrom returns the pins of a reconcile that is still running, or nil.
func PinsFrom(ctx context.Context) *Pins {
	pins, _ := ctx.Value(pinsKey{}).(*Pins)
	if pins == nil {
		return nil
	}
	pins.mu.Lock()
	defer pins.mu.Unlock()
	if pins.released {
		return nil
	}
	return pins
}
