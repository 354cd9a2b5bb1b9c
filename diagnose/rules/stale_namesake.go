package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/model"
)

// staleNamesakes finds the deletions that a reconcile made for an object which had been replaced by then.
func staleNamesakes(facts *rule.Facts, reconciles []*model.Reconcile) (faults []*rule.Fault) {
	if !slices.ContainsFunc(reconciles, func(r *model.Reconcile) bool { return r.State.Deleting }) {
		return nil
	}
	// firsts are the first reconciles of each object of this name, in any process.
	var firsts []*model.Reconcile
	for _, key := range facts.KeysFor(series.Last(reconciles).Object) {
		for _, same := range series.GroupBy(facts.Reconciles(key), func(r *model.Reconcile) string { return r.Object.UID }) {
			if same[0].Version != "" && len(firsts) < nearby {
				firsts = append(firsts, same[0])
			}
		}
	}
	for _, r := range series.Where(reconciles, func(r *model.Reconcile) bool { return r.State.Deleting }) {
		for _, call := range series.Where(r.Calls, func(c *model.Call) bool { return c.Verb == model.Delete && c.Landed() && !r.IsAbout(c.Object) }) {
			if i := slices.IndexFunc(firsts, func(heir *model.Reconcile) bool { return existedBy(heir, call) }); i >= 0 {
				f := rule.On(rule.Proven, r.Controller, r.Object)
				f.CiteCalls(call)
				f.CiteReconciles(r, firsts[i])
				f.Site, f.Variant = call.Site, "namesake"
				f.Summary = fmt.Sprintf("A cached read showed a deleted %s after its name had been taken again, and its cleanup removed %s.", r.Object.Kind, call.Object)
				f.Fix = "before deleting, check that the child's owner reference has this object's UID, and confirm the deletion through the manager's APIReader."
				faults = append(faults, f)
			}
		}
	}
	return faults
}

// existedBy reports whether a later object of the request's name is known to have been there before a call.
func existedBy(heir *model.Reconcile, call *model.Call) bool {
	// One etcd numbers the versions of all kinds.
	newer := func(a, b string) bool { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) > 0 }
	r := call.Reconcile
	return heir.Object.UID != r.Object.UID && newer(heir.Version, r.Version) &&
		(heir.Start < call.Start || call.Owner == heir.Object.UID || newer(cmp.Or(call.Version, call.BaseVersion), heir.Version))
}
