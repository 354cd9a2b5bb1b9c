package rules

import (
	"fmt"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/model"
)

var surpriseInformer = rule.Rule{
	ID:    "surprise-informer",
	Fault: "A cached read started a large watch that no controller declared.",
	Evidence: `A Get or List through the manager's client started an informer that no controller or index had asked for,
		and it loaded fifty objects or more. It is suspected where the operator went on to read most of them, or may have. The
		finding gives the call site, and objects loaded against objects read.`,
	Healthy: `A declared watch; a small one.`,
	Fix: `Read the kind through the manager's APIReader, or list it in client.CacheOptions.DisableFor. If it should
		be cached, narrow the cache with a label or a namespace in cache.Options.ByObject.`,
	Severity: rule.Waste,
	Check:    checkSurpriseInformer,
}

// largeInformer is a number of objects whose memory and watch traffic start to matter.
const largeInformer = 50

func checkSurpriseInformer(facts *rule.Facts) (faults []*rule.Fault) {
	for _, informer := range facts.Recording.Informers {
		if informer.Declared || informer.Objects < largeInformer {
			continue
		}
		// Lists may overlap, so only the largest counts.
		names, read := map[[2]string]bool{}, 0
		mostRead := facts.Throughout(informer.Process, func(r *model.Reconcile) bool {
			for line := range r.Reads.All() {
				if line.Kind == informer.Object.Kind {
					names[[2]string{line.Namespace, line.Name}] = true
					read = max(read, line.Count, len(names))
				}
			}
			return 2*int64(read) > informer.Objects
		})
		f := rule.On(rule.Suspected, informer.Controller, informer.Object)
		shown := "at least "
		if mostRead == rule.No {
			f.Confidence, shown = rule.Proven, ""
		}
		f.Cite(&informer.Span)
		f.Cost(informer.Start, informer.End)
		f.Site = informer.Site
		f.Summary = fmt.Sprintf("A cached read started a watch on %s that no controller declared: it loaded %d objects, and the recording shows %s%d read.",
			informer.Object.Kind, informer.Objects, shown, read)
		f.Fix = "read it through the manager's APIReader or client.CacheOptions.DisableFor, or narrow the cache with cache.Options.ByObject."
		faults = append(faults, f)
	}
	return faults
}
