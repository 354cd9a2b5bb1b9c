package outcome

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciletrace/reconciletrace/internal/diff"
	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/model"
)

// siblingGrace is how long a sibling controller's response may trail the event of its write.
const siblingGrace = 200 * time.Millisecond

// Explain adds what other writers had to do with a write. It reports false while the watch event that
// would tell is still to come, unless time is up. detailed is false where the span is not recorded.
func (c *Call) Explain(now time.Time, timeUp, detailed bool) (done bool) {
	switch {
	case c.Record.Outcome == model.Conflict && len(c.notes.Failure.Causes) == 0:
		done = c.explainConflict(now, timeUp)
	case c.changedSomething() && c.response.Known() && !c.sent.Known() && !c.isDeletion() && detailed:
		done = c.explainChange(timeUp)
	default:
		done = true
	}
	if done && c.feed != nil {
		c.feed.Unfollow(c.followed)
	}
	return done
}

func (c *Call) explainChange(timeUp bool) (done bool) {
	record, uid, replaced := &c.Record, types.UID(c.object.UID), c.base
	if mayPass := !record.Locked || record.Patch == "guarded"; c.feed != nil && (mayPass || c.base.Transformed) {
		before, arrived := c.feed.Replaced(uid, record.Version)
		if !arrived && !timeUp {
			return false
		}
		passed := mayPass && before.Known() && history.Older(c.base.ResourceVersion(), before.ResourceVersion())
		if passed {
			replaced = before
		}
		// Only the informer may run the operator's transform, so its own version is compared.
		if made := c.feed.Arrival(uid, record.Version); replaced.Transformed && made.Known() {
			c.noteStored(replaced, made)
		} else if passed {
			c.noteStored(replaced, c.response)
		}
		if passed && c.base.Known() {
			c.nameRival(replaced, replaced.Arrived, c.judge.Log.Author(VersionID{c.object.UID, replaced.ResourceVersion()}, false))
		}
	}
	if replaced.Known() {
		before := replaced.ManagedFields()
		attributeRemovals(record.Intent, before)
		attributeRemovals(record.Stored, before)
		c.notes.Takeovers = diff.Takeovers(before, c.response.ManagedFields(), record.Manager, record.Intent)
	}
	return true
}

func attributeRemovals(changes model.Changes, before []metav1.ManagedFieldsEntry) {
	if slices.ContainsFunc(changes, func(change model.Change) bool { return change.Op == model.Remove }) {
		diff.Attribute(changes, before, nil)
	}
}

func (c *Call) explainConflict(now time.Time, timeUp bool) (done bool) {
	own := c.ownLatest
	if own != nil && (own.passed || !history.Older(c.Record.BaseVersion, own.Version)) {
		own = nil
	}
	var winner history.Version
	var since time.Time
	if c.feed != nil {
		if winner, since = c.feed.Winner(types.UID(c.object.UID), c.Record.BaseVersion, c.end); !winner.Known() {
			winner = c.newerInStore()
		}
		if !winner.Known() && !timeUp {
			return false
		}
	}
	if own == nil && winner.Known() {
		if own = c.judge.Log.Author(VersionID{c.object.UID, winner.ResourceVersion()}, false); own != nil && own.passed {
			own = nil
		}
	}
	c.nameRival(winner, since, own)
	rival := &c.notes.Rival
	return timeUp || rival.Relation != model.Outsider || !c.judge.Log.IsOurs(rival.Manager) || now.Sub(c.end) > siblingGrace
}

// newerInStore finds a winner that arrived too long ago to be among the recent versions.
func (c *Call) newerInStore() history.Version {
	if current := c.feed.Current(c.key); history.Older(c.Record.BaseVersion, current.ResourceVersion()) {
		return current
	}
	return history.Version{}
}

// nameRival describes the writer of winner, which arrived at since. own is our write, if it was one.
func (c *Call) nameRival(winner history.Version, since time.Time, own *Logged) {
	rival := model.Rival{Relation: model.Unseen}
	var by writer
	if winner.Known() {
		rival.Relation, rival.Version = model.Outsider, winner.ResourceVersion()
		if c.base.Known() {
			rival.Changes, by = c.judge.between(c.gvk.Kind, c.base, winner)
		}
	}
	if own != nil {
		rival.Relation, rival.Write, by = model.Sibling, own.Cause(), own.writer
		if own.Controller == c.Record.Controller {
			rival.Relation = model.Self
		}
		if !winner.Known() {
			rival.Version, since = own.Version, own.At
		}
	}
	if !since.IsZero() {
		rival.Before = c.start.Sub(since)
	}
	rival.Manager, rival.Subresource = object.Clip(by.manager), by.subresource
	c.notes.Rival = rival
}

// Between diffs two versions and says who made each change.
func (j *Judge) Between(kind string, from, to history.Version) model.Changes {
	changes, _ := j.between(kind, from, to)
	return changes
}

// between also gives the writer of most of the changes.
func (j *Judge) between(kind string, from, to history.Version) (model.Changes, writer) {
	changes := j.Differ.Objects(kind, from.Object, to.Object)
	if from.Transformed != to.Transformed { // What a transform hides would seem to have come or gone.
		changes = slices.DeleteFunc(changes, func(c model.Change) bool {
			return c.Op == model.Add && from.Transformed || c.Op == model.Remove && to.Transformed
		})
	}
	top := diff.Attribute(changes, from.ManagedFields(), to.ManagedFields())
	return changes, writer{top.Manager, top.Subresource}
}
