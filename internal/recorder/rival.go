package recorder

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciletrace/reconciletrace/internal/diff"
	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// explain adds what other writers had to do with a write. It reports false while the watch event
// that would tell is still to come.
func (c *Call) explain(timeUp bool) bool {
	record := &c.record
	switch {
	case record.Outcome == schema.Conflict && len(c.notes.Failure.Causes) == 0:
		return c.explainConflict(timeUp)
	case !c.changedSomething() || !c.response.Known() || c.sent.Known() || c.isDeletion() || !c.span.IsRecording():
		return true
	}
	replaced := c.base
	if mayPass := !record.Locked || record.Patch == "guarded"; c.feed != nil && (mayPass || c.base.Transformed) {
		before, arrived := c.feed.Replaced(types.UID(record.Object.UID), record.Version)
		if !arrived && !timeUp {
			return false
		}
		passed := mayPass && before.Known() && history.Older(c.base.ResourceVersion(), before.ResourceVersion())
		if passed {
			replaced = before
		}
		// Only the informer may run the operator's transform, so its own version is compared.
		if made := c.feed.Arrival(types.UID(record.Object.UID), record.Version); replaced.Transformed && made.Known() {
			c.noteStored(replaced, made)
		} else if passed {
			c.noteStored(replaced, c.response)
		}
		if passed && c.base.Known() {
			c.nameRival(replaced, replaced.Arrived, c.rec.ledger.author(ownVersion{record.Object.UID, replaced.ResourceVersion()}, false))
		}
	}
	if !replaced.Known() {
		return true
	}
	before, after := replaced.ManagedFields(), c.response.ManagedFields()
	for _, changes := range [][]schema.Change{record.Intent, record.Stored} {
		attributeRemovals(changes, before)
	}
	c.notes.Takeovers = diff.Takeovers(before, after, record.Manager, record.Intent)
	return true
}

func attributeRemovals(changes []schema.Change, before []metav1.ManagedFieldsEntry) {
	if slices.ContainsFunc(changes, func(change schema.Change) bool { return change.Op == schema.Remove }) {
		diff.Attribute(changes, before, nil)
	}
}

func (c *Call) explainConflict(timeUp bool) bool {
	record := &c.record
	own := c.ownLatest
	if own != nil && (own.passed || !history.Older(record.BaseVersion, own.version)) {
		own = nil
	}
	var winner history.Version
	var since time.Time
	if c.feed != nil {
		winner, since = c.feed.Winner(types.UID(record.Object.UID), record.BaseVersion, c.end)
		if !winner.Known() {
			winner = c.newerInStore()
		}
		if !winner.Known() && !timeUp {
			return false
		}
	}
	if own == nil && winner.Known() {
		if own = c.rec.ledger.author(ownVersion{record.Object.UID, winner.ResourceVersion()}, false); own != nil && own.passed {
			own = nil
		}
	}
	c.nameRival(winner, since, own)
	// A sibling's write may have won before its own response is back.
	rival := &c.notes.Rival
	return timeUp || rival.Relation != schema.Outsider || !c.rec.ledger.isOurs(rival.Manager) || time.Since(c.end) > 2*sweepEvery
}

// newerInStore finds a winner that arrived too long ago to be among the recent versions.
func (c *Call) newerInStore() history.Version {
	if current := c.feed.Current(c.key); history.Older(c.record.BaseVersion, current.ResourceVersion()) {
		return current
	}
	return history.Version{}
}

// nameRival describes the writer of winner, which arrived at since. own is our write, if it was one.
func (c *Call) nameRival(winner history.Version, since time.Time, own *ownWrite) {
	rival := schema.Rival{Relation: schema.Unseen}
	var by writer
	if winner.Known() {
		rival.Relation, rival.Version = schema.Outsider, winner.ResourceVersion()
		if c.base.Known() {
			rival.Changes, by = c.rec.theirChanges(c.gvk.Kind, c.base, winner)
		}
	}
	if own != nil {
		rival.Relation, rival.Write, by = schema.Sibling, own.cause(), own.writer
		if own.controller == c.record.Controller {
			rival.Relation = schema.Self
		}
		if !winner.Known() {
			rival.Version, since = own.version, own.at
		}
	}
	if !since.IsZero() {
		rival.Before = c.start.Sub(since)
	}
	rival.Manager, rival.Subresource = clip(by.manager), by.subresource
	c.notes.Rival = rival
}
