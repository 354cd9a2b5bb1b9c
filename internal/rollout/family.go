package rollout

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/readiness"
	"github.com/reconciletrace/reconciletrace/model"
)

const (
	// maxRead bounds the unfinished objects that are kept of one reconcile's reads.
	maxRead = 16
	// cacheGrace is how long a cache may take to show an object that we created.
	cacheGrace = 2 * time.Second
)

// Own is the rollout's own object.
type Own struct {
	readiness.Status
	// Ours is true where this operator is the one that writes the status, or holds up the deletion.
	Ours bool
	// Finalizer is one of this operator's, while the object is being deleted.
	Finalizer string
	// Owners are the UIDs of the object's.
	Owners []string
	Gone   bool
}

// family is a rollout's object, and the others that it may be waiting for.
type family struct {
	config *Config
	object *model.Object
	own    Own
	// shown is true once the Cluster has shown the object, so that its absence means that it is gone.
	shown bool
	// engaged is true, from outside, once the client has done more than label something.
	engaged bool

	written []child
	// read are the notable objects that the last reconcile read, as it read them.
	read []node
	// polls is true where another reconcile is due.
	polls bool
	// missing is what the last reconcile looked for, did not find, and seems to need. named is true where
	// its error or the status mentions that, and hidden where creating it found it there after all.
	missing       *model.Object
	named, hidden bool
}

// child is an object that the rollout wrote.
type child struct {
	node
	at time.Time
	// generation is the one that the write made.
	generation     int64
	deleted, shown bool
}

func (f *family) observe(own Own) {
	if own.Gone || !history.Older(own.Version, f.own.Version) {
		f.own = own
	}
}

// refreshOwn looks the object up again, since its status may be written elsewhere.
func (f *family) refreshOwn() {
	obj, visible := f.config.current(f.object)
	switch same := obj != nil && string(obj.GetUID()) == f.object.UID; {
	case !visible || f.own.Gone:
	case !same:
		f.own.Gone = f.shown || f.own.Deleting
	case obj.GetGeneration() > f.own.Generation && f.own.Version != "" && !f.own.Deleting: // That is the next rollout's.
	case history.Older(f.own.Version, obj.GetResourceVersion()):
		f.shown, f.own.Status = true, f.config.Judge.Of(kindOf(f.object), obj)
	default:
		f.shown = true
	}
}

// ownCounts reports whether the object's own status holds the rollout open.
func (f *family) ownCounts() bool { return f.own.Ours && !f.own.Gone && f.own.Condition != "" }

// childrenCount reports whether every child does.
func (f *family) childrenCount() bool { return f.own.Silent && (f.engaged || !f.config.External) }

// addWritten follows what some work has written.
func (f *family) addWritten(work *Work, at time.Time) {
	for _, s := range work.written {
		if s.SameName(f.object) {
			continue
		}
		f.written = slices.DeleteFunc(f.written, func(c child) bool { return c.SameName(&s.Object) })
		added := child{node: node{Object: s.Object}, at: at, deleted: s.Version == nil}
		if !added.deleted {
			added.node = f.config.node(kindOf(&s.Object), s.Version)
			added.generation = added.Generation
		}
		if len(f.written) < maxWritten {
			f.written = append(f.written, added)
		}
	}
	work.written = nil
}

// setRead keeps what may hold the rollout up of a reconcile's reads, which come in order.
func (f *family) setRead(reads iter.Seq[Seen], work *Work) {
	f.read, f.missing, f.named = nil, nil, false
	if f.own.Gone || !f.ownCounts() && !f.childrenCount() && len(f.written) == 0 && work.left(time.Time{}, false) == "" {
		return
	}
	says := f.own.Says + " " + work.Error
	for s := range reads {
		switch {
		case s.SameName(f.object), s.Listed && s.Kind == f.object.Kind, slices.Contains(f.own.Owners, s.UID):
		case s.Version == nil:
			// Many operators look for what is optional. One that is needed is named, or stops the reconcile.
			if mentioned := strings.Contains(says, s.Name) && s.Name != f.object.Name || strings.Contains(says, s.Kind); !f.own.Deleting && (mentioned || !f.named) {
				f.missing, f.named = new(s.Object), mentioned
			}
		default:
			if !f.named {
				f.missing = nil
			}
			if kind := kindOf(&s.Object); f.config.Judge.Knows(kind) || s.Version.GetDeletionTimestamp() != nil {
				f.read = append(f.read, f.config.node(kind, s.Version))
			}
		}
	}
	if f.read = dropOldFailures(f.read); len(f.read) > maxRead {
		f.read = slices.Clone(f.read[:maxRead])
	}
	f.hidden = f.missing != nil && work.existing == f.missing.Named()
}

// unfinishedChildren gives those that hold the rollout open, and forgets the written ones that are done.
func (f *family) unfinishedChildren(now time.Time, all bool) (unfinished []node) {
	if f.own.Gone {
		return nil
	}
	for i := 0; i < len(f.written) && (all || len(unfinished) == 0); {
		if c := &f.written[i]; f.follow(c, now) {
			if i++; c.Condition != "" {
				unfinished = append(unfinished, c.node)
			}
		} else {
			f.written = slices.Delete(f.written, i, i+1)
		}
	}
	if !f.childrenCount() || !all && len(unfinished) > 0 {
		return unfinished
	}
	owned := slices.DeleteFunc(f.stillNotable(), func(n node) bool { return !slices.Contains(n.owners, f.object.UID) })
	if f.config.External {
		owned = f.walk().children(f.node())
	}
	return append(unfinished, slices.DeleteFunc(owned, func(n node) bool { return n.Condition == "" })...)
}

// follow brings a written child up to date, and reports whether it is still to be waited for.
func (f *family) follow(c *child, now time.Time) bool {
	found, visible := f.config.refresh(&c.node)
	c.shown = c.shown || found
	young := now.Sub(c.at) < cacheGrace
	switch {
	case !visible && f.config.External: // The first event of its kind may be on its way.
		c.Status = readiness.Status{}
		return young
	case !visible: // Only the operator's own reads tell how it fares.
		i := slices.IndexFunc(f.read, func(n node) bool { return n.UID == c.UID })
		if i >= 0 && f.polls {
			c.node = f.read[i]
		}
		return i >= 0 && f.polls
	case c.deleted:
		if !c.Deleting {
			c.Status = readiness.Status{Version: c.Version}
		}
		return found && (c.Deleting || young)
	case !found:
		return !c.shown && young
	}
	return c.Condition != "" && (c.Generation <= c.generation || c.Deleting) // A later generation is not our doing.
}

// stillNotable gives what the last reconcile read as it is now. What cannot be followed counts only
// while the operator will look again.
func (f *family) stillNotable() (notable []node) {
	for _, n := range f.read {
		if found, visible := f.config.refresh(&n); n.notable() && (found || !visible && (f.polls || f.ownCounts())) {
			notable = append(notable, n)
		}
	}
	return notable
}

func (f *family) node() *node { return &node{Object: *f.object, Status: f.own.Status} }

func (f *family) walk() *walk {
	return &walk{Config: f.config, visited: map[string]bool{f.object.UID: true}}
}

// chain finds what holds the rollout up: a child, else anything else that was read, else what was missing.
func (f *family) chain(now time.Time, work *Work) []model.Link {
	w, self := f.walk(), f.node()
	w.read = f.stillNotable()
	candidates := f.unfinishedChildren(now, true)
	if f.ownCounts() || len(candidates) == 0 && f.own.Silent {
		candidates = append(candidates, w.children(self)...)
	}
	for _, n := range w.read {
		if slices.Contains(n.owners, f.object.UID) {
			candidates = append(candidates, n)
		}
	}
	chain := w.best(self, candidates, 0)
	if len(chain) == 0 {
		chain = w.best(self, slices.Clone(w.read), 0)
	}
	if refused, found := work.refused(); found {
		if owner := slices.IndexFunc(chain, func(l model.Link) bool { return l.Object.UID == work.refusal.owner }); owner >= 0 || refused.Condition.IsFailure() || len(chain) == 0 {
			return append(chain[:owner+1], refused)
		}
	}
	if f.missing != nil && !failing(chain) && (f.named || len(chain) == 0) {
		return []model.Link{f.missingLink()}
	}
	if len(chain) == 0 {
		return f.cleared()
	}
	return chain
}

func (f *family) missingLink() model.Link {
	switch obj, _ := f.config.current(f.missing); {
	case obj != nil:
		return model.Link{Object: f.missing, Condition: model.Cleared, Reason: "was missing, and exists by now"}
	case f.hidden:
		return model.Link{Object: f.missing, Condition: model.Absent, Reason: "exists, and the cache hides it"}
	}
	return model.Link{Object: f.missing, Condition: model.Absent, Reason: "not found"}
}

// cleared gives an object that the last reconcile found unfinished, and that has come to rest since.
func (f *family) cleared() []model.Link {
	for _, n := range f.read {
		reason := "is ready by now"
		switch found, visible := f.config.refresh(&n); {
		case !visible || found && n.notable():
			continue
		case !found:
			reason = "is gone by now"
		}
		return []model.Link{{Object: new(n.Object), Condition: model.Cleared, Reason: reason}}
	}
	return nil
}

// WaitingOn gives the chain of a reconcile that is still running.
func (c *Config) WaitingOn(object *model.Object, work Work, reads iter.Seq[Seen], now time.Time) []model.Link {
	f := family{config: c, object: object, own: Own{Status: readiness.Status{Silent: true}}, polls: true}
	f.addWritten(&work, now)
	f.setRead(reads, &work)
	f.missing = nil
	if chain := f.chain(now, &work); len(chain) > 0 && chain[0].Condition != model.Cleared {
		return chain
	}
	return nil
}
