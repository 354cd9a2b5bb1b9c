package diagnose

import (
	"fmt"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

var surpriseInformer = Rule{
	ID:    "surprise-informer",
	Fault: "A cached read started a large watch that no controller declared.",
	Evidence: `A Get or List through the manager's client started an informer that no controller or index had asked for,
		and it loaded fifty objects or more. It is suspected where the operator went on to read most of them. The
		finding gives the call site, and objects loaded against objects read.`,
	Healthy: `A declared watch; a small one.`,
	Fix: `Read the kind through the manager's APIReader, or list it in client.CacheOptions.DisableFor. If it should
		be cached, narrow the cache with a label or a namespace in cache.Options.ByObject.`,
	check: checkSurpriseInformer,
}

const largeInformer = 50

func checkSurpriseInformer(ix *index) (faults []*fault) {
	surprises := where(ix.Informers, func(i *collector.Informer) bool { return !i.Declared && i.Objects >= largeInformer })
	if len(surprises) == 0 {
		return nil
	}
	// Lists may overlap, so only the largest counts.
	type usage struct {
		names  map[[2]string]bool
		listed int
	}
	used := map[string]*usage{}
	for _, informer := range surprises {
		used[informer.Object.Kind] = &usage{names: map[[2]string]bool{}}
	}
	for _, pass := range ix.Reconciles {
		for read := range pass.Reads.All() {
			if u := used[read.Kind]; u != nil && read.Verb == schema.List {
				u.listed = max(u.listed, read.Count)
			} else if u != nil {
				u.names[[2]string{read.Namespace, read.Name}] = true
			}
		}
	}
	for _, informer := range surprises {
		u := used[informer.Object.Kind]
		read := int64(max(u.listed, len(u.names)))
		f := newFault(Proven, informer.Controller, informer.Object)
		if 2*read > informer.Objects {
			f.Confidence = Suspected
		}
		f.cite(&informer.Span)
		f.Site, f.Lost = informer.Site, informer.Duration()
		f.Summary = fmt.Sprintf("A cached read started a watch on %s that no controller declared: it loaded %d objects, and the recording shows %d read.",
			informer.Object.Kind, informer.Objects, read)
		f.Fix = "read it through the manager's APIReader or client.CacheOptions.DisableFor, or narrow the cache with cache.Options.ByObject."
		faults = append(faults, f)
	}
	return faults
}
