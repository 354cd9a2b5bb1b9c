package history

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// A feed keeps between one and two times this many objects' arrivals.
	recentObjects  = 1024
	recentVersions = 8
)

// recent is the versions that arrived lately, oldest first for each object.
type recent struct {
	arrivals generations[types.UID, []arrival]
	newest   string
	// followed counts the writes in flight for each object. Only for these is a replaced version
	// kept: holding every one would keep a busy informer's garbage alive.
	followed map[types.UID]int
}

// Follow keeps the versions of an object from now until Unfollow.
func (f *Feed) Follow(uid types.UID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.followed == nil {
		f.followed = map[types.UID]int{}
	}
	f.followed[uid]++
}

// Unfollow undoes one Follow.
func (f *Feed) Unfollow(uid types.UID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.followed[uid]--; f.followed[uid] <= 0 {
		delete(f.followed, uid)
		chain, _ := f.arrivals.get(uid)
		dropReplaced(chain)
	}
}

func dropReplaced(chain []arrival) {
	for i := 0; i+1 < len(chain); i++ {
		chain[i].Object = nil
	}
}

// arrival outlives its Object, which expires, so that managedFields stay known.
type arrival struct {
	Version
	key             types.NamespacedName
	resourceVersion string
}

// version asks the stores for an object that the arrival no longer holds. The lock is not held.
func (f *Feed) version(a arrival) Version {
	if !a.Known() && a.resourceVersion != "" {
		a.Object = f.at(a.key, a.resourceVersion)
	}
	return a.Version
}

func (f *Feed) chain(uid types.UID) []arrival {
	f.mu.Lock()
	defer f.mu.Unlock()
	chain, _ := f.arrivals.get(uid)
	return slices.Clone(chain)
}

// Observe notes a version on its way into the store. fields are its managedFields before the
// operator's transform, and nil where there is no transform.
func (f *Feed) Observe(obj client.Object, fields []metav1.ManagedFieldsEntry, now time.Time) {
	uid, version := obj.GetUID(), obj.GetResourceVersion()
	f.events.Add(1)
	f.mu.Lock()
	defer f.mu.Unlock()
	if Older(f.newest, version) {
		f.newest = version
	}
	chain, _ := f.arrivals.get(uid)
	if len(chain) > 0 && !Older(chain[len(chain)-1].resourceVersion, version) {
		return // A relist delivers versions again.
	}
	if len(chain) == recentVersions {
		chain = slices.Delete(chain, 0, 1)
	}
	chain = append(chain, arrival{Version{Object: obj, Fields: fields, Arrived: now, Transformed: f.transformed.Load(), lender: f}, client.ObjectKeyFromObject(obj), version})
	if f.followed[uid] == 0 {
		dropReplaced(chain)
	}
	stripped := 0
	for _, entry := range fields {
		stripped += entry.Size()
	}
	f.arrivals.put(uid, chain, recentObjects, stripped)
}

// Arrival returns one version, if it arrived lately. Its Object may have expired.
func (f *Feed) Arrival(uid types.UID, resourceVersion string) Version {
	return f.version(f.arrival(uid, resourceVersion))
}

func (f *Feed) arrival(uid types.UID, resourceVersion string) arrival {
	f.mu.Lock()
	defer f.mu.Unlock()
	chain, _ := f.arrivals.get(uid)
	if i := slices.IndexFunc(chain, func(a arrival) bool { return a.resourceVersion == resourceVersion }); i >= 0 {
		return chain[i]
	}
	return arrival{}
}

// Replaced returns the version that arrived just before the given one. arrived is false while that
// is still to come; the Version is unknown where none came lately.
func (f *Feed) Replaced(uid types.UID, resourceVersion string) (_ Version, arrived bool) {
	var before arrival
	for _, a := range f.chain(uid) {
		if !Older(a.resourceVersion, resourceVersion) {
			return f.version(before), true
		}
		before = a
	}
	return Version{}, false
}

// Winner returns the version that beat a write based on base and answered at the given time: the
// newest that had arrived by then, else the first to arrive after. since is when base was replaced,
// as far as is remembered.
func (f *Feed) Winner(uid types.UID, base string, answered time.Time) (_ Version, since time.Time) {
	var winner arrival
	for _, a := range f.chain(uid) {
		switch {
		case !Older(base, a.resourceVersion):
		case since.IsZero():
			winner, since = a, a.Arrived
		case !a.Arrived.After(answered):
			winner = a
		}
	}
	return f.version(winner), since
}

// Passed reports whether the watch has moved beyond the given version of an object, so that its
// absence from the store is a later deletion and not a lag.
func (f *Feed) Passed(uid types.UID, resourceVersion string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if chain, ok := f.arrivals.get(uid); ok {
		return Older(resourceVersion, chain[len(chain)-1].resourceVersion)
	}
	return !Older(f.newest, resourceVersion)
}

// expire drops the objects, which can be large, of the versions that arrived before cutoff.
func (f *Feed) expire(cutoff time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for chain := range f.arrivals.values() {
		for i := 0; i < len(chain) && chain[i].Arrived.Before(cutoff); i++ {
			chain[i].Object = nil
			if i+1 < len(chain) && chain[i+1].Arrived.Before(cutoff) {
				chain[i].Fields = nil
			}
		}
	}
}
