package recorder

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciletrace/reconciletrace/internal/diff"
	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

var patchNames = map[types.PatchType]string{
	types.JSONPatchType:           "json",
	types.MergePatchType:          "merge",
	types.StrategicMergePatchType: "strategic",
}

// prepare takes what is needed from the caller's object, which the response will overwrite.
func (c *Call) prepare(req Request) {
	record, obj := &c.record, req.Object
	c.goType = reflect.TypeOf(obj)
	c.feed, c.base = c.rec.History.Best(req.GVK, c.goType), req.Base
	if obj != nil {
		record.Object.UID, record.Owner = string(obj.GetUID()), controllerUID(obj)
		record.BaseVersion = obj.GetResourceVersion()
		c.pass.update(func() { c.pass.noteSecret(req.GVK, obj) })
	}
	if req.Verb == schema.Create && req.Subresource == "" {
		if obj != nil {
			c.sent = history.Copy(obj)
			c.key.Name = cmp.Or(c.key.Name, obj.GetGenerateName())
		}
		return
	}
	if req.Body != nil {
		record.BaseVersion, record.Blind = req.Body.GetResourceVersion(), true
		record.Locked = req.Verb == schema.Update && record.BaseVersion != ""
		return
	}
	if req.Verb == schema.Update {
		record.Locked = record.BaseVersion != ""
	}
	if !c.base.Known() && c.feed != nil {
		c.base = c.unpinnedBase()
	}
	if base := c.base.Object; base != nil {
		record.Object.UID, record.Owner = cmp.Or(record.Object.UID, string(base.GetUID())), cmp.Or(record.Owner, controllerUID(base))
		record.BaseVersion = cmp.Or(record.BaseVersion, base.GetResourceVersion())
		c.repeated = req.Verb == schema.Delete && !req.SetsGrace && base.GetDeletionTimestamp() != nil
	}
	if req.Verb == schema.Update {
		if record.Blind = !c.base.Known() || obj == nil; !record.Blind {
			record.Intent = c.rec.Differ.Objects(c.gvk.Kind, c.base.Object, obj)
		}
	}
}

// unpinnedBase finds the version that the caller names, or the current one where it names none.
func (c *Call) unpinnedBase() history.Version {
	if c.feed.MetadataOnly && c.rec.History.Exact(c.gvk, c.goType) == nil && c.record.Verb != schema.Delete {
		return history.Version{}
	}
	current := c.feed.Current(c.key)
	if named := c.record.BaseVersion; named != "" && named != current.ResourceVersion() {
		return c.feed.Arrival(types.UID(c.record.Object.UID), named)
	}
	return current
}

func failedOutcome(failure schema.Failure) schema.Outcome {
	switch {
	case failure.Code == 0, failure.Code == http.StatusGatewayTimeout:
		return schema.Unknown
	case failure.Reason == "Conflict":
		return schema.Conflict
	}
	return schema.Rejected
}

// judge works out what a write asked for and what came of it.
func (c *Call) judge(response Response) {
	record, differ, kind := &c.record, c.rec.Differ, c.gvk.Kind
	c.ownLatest = c.rec.ledger.latest(record.Object.UID)
	switch {
	case response.Substitute != "":
		record.Patch = response.Substitute
	case response.Patch != nil:
		record.Patch, record.Blind = patchNames[response.PatchType], !c.base.Known()
		record.Intent, record.Locked = differ.Patch(kind, c.base.Object, response.PatchType, response.Patch)
	}
	if response.Err != nil {
		return
	}
	record.Outcome = schema.Applied
	switch {
	case !c.response.Known():
		if c.repeated || record.Version != "" && record.Version == record.BaseVersion {
			record.Outcome = schema.Unchanged
		}
		return
	case c.sent.Known():
		c.notes.Discarded = differ.DiscardedOnCreate(kind, c.sent.Object, c.response.Object)
		c.compareWithDeleted()
	default:
		c.judgeChange()
	}
	if len(c.notes.Discarded) > 0 {
		record.Outcome = schema.Discarded
	}
}

func (c *Call) judgeChange() {
	record := &c.record
	if c.base.Known() && (record.Version != c.base.ResourceVersion() || record.DryRun || c.finalized()) {
		c.noteStored(c.base, c.response)
	}
	if !record.AsIntended && len(record.Intent) > 0 {
		c.notes.Discarded = c.rec.Differ.Discarded(c.gvk.Kind, record.Subresource, record.Intent, c.base.Object, c.response.Object)
	}
	if record.DryRun && len(record.Changed()) > 0 || c.finalized() {
		return
	}
	if record.Version == record.BaseVersion || c.answeredWithOldNews() {
		record.Outcome, record.Stored, record.AsIntended = schema.Unchanged, nil, false
		c.storedNothing = true
	}
}

// noteStored sets Stored to the difference between a version and the one that the write made.
func (c *Call) noteStored(earlier, made history.Version) {
	record := &c.record
	record.Stored = c.rec.Differ.Objects(c.gvk.Kind, earlier.Object, made.Object)
	if earlier.Transformed && !made.Transformed {
		// What the cache hides would look as if this write had put it there.
		record.Stored = slices.DeleteFunc(record.Stored, func(stored schema.Change) bool {
			return stored.Op != schema.Remove && !slices.ContainsFunc(record.Intent, func(meant schema.Change) bool {
				return fieldpath.Under(stored.Path, meant.Path) || fieldpath.Under(meant.Path, stored.Path)
			})
		})
	}
	if record.AsIntended = len(record.Stored) > 0 && slices.Equal(record.Stored, record.Intent); record.AsIntended {
		record.Stored = nil
	}
}

// answeredWithOldNews spots a write that stored nothing although the response is newer than its
// base: an unlocked write from a stale copy is answered with the current version.
func (c *Call) answeredWithOldNews() bool {
	record := &c.record
	if record.Locked && record.Patch != "guarded" {
		return false
	}
	if c.ownLatest != nil && c.ownLatest.version == record.Version {
		return true
	}
	if c.feed != nil {
		if arrived := c.feed.Arrival(types.UID(record.Object.UID), record.Version).Arrived; !arrived.IsZero() && arrived.Before(c.start) {
			return true
		}
	}
	if len(record.Stored) == 0 {
		return false
	}
	theirs := slices.Clone(record.Stored)
	diff.Attribute(theirs, nil, c.response.ManagedFields())
	return !slices.ContainsFunc(theirs, func(change schema.Change) bool {
		return change.Manager == "" || change.Manager == record.Manager
	})
}

// finalized reports whether the write let the server remove the object. Its response then has the
// version that it replaced. A Pod may instead still be sitting out its grace period.
func (c *Call) finalized() bool {
	if !c.record.State.Deleting || len(c.response.Object.GetFinalizers()) > 0 {
		return false
	}
	grace := c.response.Object.GetDeletionGracePeriodSeconds()
	return (grace == nil || *grace == 0) && (!c.base.Known() || len(c.base.Object.GetFinalizers()) > 0)
}

func (c *Call) isDeletion() bool {
	return c.record.Verb == schema.Delete || c.record.Subresource == "eviction"
}

func (c *Call) isPod() bool { return c.gvk.Group == "" && c.gvk.Kind == "Pod" }

// enter puts a write that changed something into the ledger.
func (c *Call) enter(passed bool) {
	record := &c.record
	write := &ownWrite{
		ownVersion: ownVersion{record.Object.UID, record.Version},
		verb:       record.Verb, controller: record.Controller, writer: writer{record.Manager, record.Subresource},
		key:  types.NamespacedName{Namespace: record.Object.Namespace, Name: record.Object.Name},
		span: c.span.SpanContext(), at: c.end, passed: passed,
	}
	if c.isDeletion() || c.finalized() {
		write.version = ""
	} else if write.version == "" {
		return
	}
	if write.uid == "" {
		return
	}
	c.rec.ledger.add(write)
	if c.isDeletion() && c.isPod() && c.base.Known() {
		c.rec.ledger.bury(c.base.Object, write)
	}
	if c.feed != nil {
		var created *newObject
		if record.BaseVersion == "" && c.response.Known() {
			created = describeNew(c.response.Object)
		}
		c.rec.ledger.expect(c.gvk, unseenWrite{write, created, c.goType})
	}
}

func (c *Call) compareWithDeleted() {
	if !c.isPod() || c.record.DryRun {
		return
	}
	if grave, found := c.rec.ledger.exhume(c.key); found {
		c.notes.Recreated = slices.DeleteFunc(c.rec.Differ.Objects(c.gvk.Kind, grave.pod, c.response.Object), differsForEveryPod)
		c.notes.Recreates, c.notes.MainContainer = grave.write.cause(), mainContainer(c.response.Object)
	}
}

// differsForEveryPod reports whether the cluster, and not the Pod's creator, made a difference.
func differsForEveryPod(change schema.Change) bool {
	path := change.Path
	chosen := fieldpath.Under(path, "spec") || fieldpath.Under(path, "metadata.labels") || fieldpath.Under(path, "metadata.annotations")
	return change.Op != schema.Truncated && (!chosen || path == "spec.nodeName" || strings.Contains(path, "kube-api-access-"))
}
