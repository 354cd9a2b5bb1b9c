package rule

import (
	"slices"

	"github.com/reconciletrace/reconciletrace/model"
)

// Carried asks whether a failed write's change was made after all, by any write or by its rival.
func (w Window) Carried(failed *model.Call) Answer {
	if theirs := failed.Notes.Rival.Changes; len(failed.Intent) > 0 && !slices.ContainsFunc(failed.Intent, func(c model.Change) bool { return !theirs.Set(c) }) {
		return Yes
	}
	carries := func(c *model.Call) bool {
		if c.Troubled() && c.Outcome != model.Unknown || c.Notes.Failure.Reason == "Canceled" || c.Start <= failed.Start || !c.IsWrite() {
			return false
		}
		whole := c.Verb == model.Create || c.Verb == model.Delete || c.Verb == model.Apply || failed.Verb == model.Create ||
			len(failed.Intent) == 0 && failed.Verb != model.Delete || c.Verb == failed.Verb && c.Site == failed.Site
		return whole && c.Subresource == failed.Subresource || failed.Intent.Overlap(c.Intent) || failed.Intent.Overlap(c.Changed())
	}
	if failed.Object.Name != "" || failed.Reconcile == nil {
		return w.Write(failed.Object, carries)
	}
	// A Create that failed has no name yet where the server was to generate one.
	created := func(r *model.Reconcile) bool {
		return slices.ContainsFunc(r.Calls, func(c *model.Call) bool { return c.Object.Kind == failed.Object.Kind && c.Start <= w.to && carries(c) })
	}
	if created(failed.Reconcile) {
		return Yes
	}
	return w.Reconcile(created)
}
