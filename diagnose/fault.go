package diagnose

import (
	"cmp"
	"slices"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// maxEvidence keeps a finding readable when its fault happened thousands of times.
const maxEvidence = 10

// fault is a rule's finding on one object, before consequences and repeats are folded.
type fault struct {
	Finding
	// variant tells apart different faults of one rule, controller, kind and call site.
	variant string
	// concerns are Object, then the objects whose reconciles or writes had a part in the fault.
	concerns []Object
	// accomplices are the other controllers that had a part in it.
	accomplices []string
	// paths are the fields at stake, where the fault is about some.
	paths []schema.Change
	// wide is true where the fault holds up every object of its controller.
	wide bool
	// from and to bound the evidence.
	from, to collector.Time
	external bool
}

func newFault(confidence Confidence, controller string, object schema.Object) *fault {
	return &fault{
		Finding:  Finding{Confidence: confidence, Controller: controller, Object: objectOf(object), Count: 1},
		concerns: []Object{objectOf(object)},
	}
}

// faultIn starts a fault that consists of calls to one object, and takes its place from the last.
func faultIn(confidence Confidence, calls ...*collector.Call) *fault {
	latest := last(calls)
	f := newFault(confidence, latest.Controller, latest.Object)
	f.Site, f.Count = latest.Site, len(calls)
	f.citeCalls(calls...)
	return f
}

// faultInPasses starts a fault that consists of reconciles of one request.
func faultInPasses(confidence Confidence, passes ...*collector.Reconcile) *fault {
	f := newFault(confidence, last(passes).Controller, last(passes).Object)
	f.Count = len(passes)
	f.citePasses(passes...)
	return f
}

func (f *fault) detail(label, text string) {
	if text != "" {
		f.Details = append(f.Details, Detail{label, text})
	}
}

func (f *fault) concern(object schema.Object) {
	if o := objectOf(object); o.Name != "" && !slices.Contains(f.concerns, o) {
		f.concerns = append(f.concerns, o)
	}
}

func (f *fault) cite(span *collector.Span) {
	if f.from == 0 || span.Start < f.from {
		f.from = span.Start
	}
	f.to = max(f.to, span.End)
	f.external = f.external || span.Process.External
	f.citeCause(&schema.Cause{TraceID: span.TraceID.String(), SpanID: span.ID.String()})
}

func (f *fault) citeCause(cause *schema.Cause) {
	if cause == nil {
		return
	}
	if e := (Evidence{cause.TraceID, cause.SpanID}); len(f.Evidence) < maxEvidence && !slices.Contains(f.Evidence, e) {
		f.Evidence = append(f.Evidence, e)
	}
}

func (f *fault) citeCalls(calls ...*collector.Call) {
	for _, call := range ends(calls) {
		f.cite(&call.Span)
		f.concern(call.Object)
		if call.Reconcile != nil {
			f.concern(call.Reconcile.Object)
		} else if call.Convergence != nil {
			f.concern(call.Convergence.Object)
		}
	}
}

func (f *fault) citePasses(passes ...*collector.Reconcile) {
	for _, pass := range ends(passes) {
		f.cite(&pass.Span)
		f.concern(pass.Object)
	}
}

// ends keeps the first few and the last of a long series.
func ends[T any](series []T) []T {
	const head = 3
	if len(series) <= head+1 {
		return series
	}
	return append(series[:head:head], last(series))
}

// foldConsequences moves each fault that another one caused into its cause: the two have a
// controller and an object in common, and meet in time and, where both name some, in fields.
func foldConsequences(faults []*fault) []*fault {
	type scene struct {
		rule, controller string
		object           Object
	}
	byScene := map[scene][]*fault{}
	for _, f := range faults {
		for _, controller := range append([]string{f.Controller}, f.accomplices...) {
			objects := f.concerns
			if f.wide {
				objects = []Object{{}}
			}
			for _, object := range objects {
				// A request with thousands of faulty children needs no more than a few as causes.
				if at := (scene{f.Rule, controller, object}); len(byScene[at]) < maxEvidence {
					byScene[at] = append(byScene[at], f)
				}
			}
		}
	}
	causeOf := map[*fault]*fault{}
	root := func(f *fault) *fault {
		for causeOf[f] != nil {
			f = causeOf[f]
		}
		return f
	}
	for _, f := range faults {
		for _, rule := range rules {
			if causeOf[f] != nil || !slices.Contains(rule.causes, f.Rule) {
				continue
			}
			for _, cause := range slices.Concat(byScene[scene{rule.ID, f.Controller, f.Object}], byScene[scene{rule.ID, f.Controller, Object{}}]) {
				if cause.meets(f) && root(cause) != f {
					causeOf[f] = cause
					break
				}
			}
		}
	}
	var roots []*fault
	for _, f := range faults {
		cause := root(f)
		if cause == f {
			roots = append(roots, f)
			continue
		}
		cause.addConsequence(Consequence{f.Rule, f.Summary})
		cause.concerns = append(cause.concerns, f.concerns...)
	}
	return roots
}

func (f *fault) meets(other *fault) bool {
	return f.from <= other.to.Add(grace) && other.from <= f.to.Add(grace) &&
		(len(f.paths) == 0 || len(other.paths) == 0 || overlap(f.paths, other.paths))
}

func (f *Finding) addConsequence(consequence Consequence) {
	if !slices.ContainsFunc(f.Consequences, func(c Consequence) bool { return c.Rule == consequence.Rule }) {
		f.Consequences = append(f.Consequences, consequence)
	}
}

// mergeRepeats makes one finding of the faults that one piece of code made on several objects.
func mergeRepeats(faults []*fault) []Finding {
	type code struct{ rule, controller, kind, site, variant string }
	findings := []Finding{}
	for _, same := range groupBy(faults, func(f *fault) code {
		return code{f.Rule, f.Controller, f.Object.Kind, f.Site, f.variant}
	}) {
		slices.SortStableFunc(same, func(a, b *fault) int {
			return cmp.Or(cmp.Compare(a.Confidence, b.Confidence), cmp.Compare(b.Count, a.Count))
		})
		merged := same[0].Finding
		seen := map[Object]bool{merged.Object: true}
		for _, f := range same[1:] {
			merged.Count += f.Count
			merged.Lost += f.Lost
			if !seen[f.Object] {
				seen[f.Object] = true
				merged.Others = append(merged.Others, f.Object)
			}
			if len(merged.Evidence) < maxEvidence {
				merged.Evidence = append(merged.Evidence, f.Evidence[0])
			}
			for _, consequence := range f.Consequences {
				merged.addConsequence(consequence)
			}
		}
		merged.Evidence = distinct(merged.Evidence)
		findings = append(findings, merged)
	}
	return findings
}
