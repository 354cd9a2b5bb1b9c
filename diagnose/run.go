package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

// Options choose among the findings. The zero value keeps them all. A finding that is left out
// takes its consequences with it.
type Options struct {
	// Rules keeps only these rules' findings, and Ignore leaves these out.
	Rules, Ignore []string
	// Objects keeps the findings that concern any of these objects, or a reconcile of one.
	Objects []Selector
	// Namespace and Controller keep the findings in that namespace, and of that controller.
	Namespace, Controller string
}

// Validate reports a rule that does not exist, which Run would take for one that found nothing.
func (o Options) Validate() error {
	for _, id := range slices.Concat(o.Rules, o.Ignore) {
		if _, err := LookupRule(id); err != nil {
			return err
		}
	}
	return nil
}

func (o Options) wants(rule string) bool {
	return (len(o.Rules) == 0 || slices.Contains(o.Rules, rule)) && !slices.Contains(o.Ignore, rule)
}

func (o Options) keeps(f *fault) bool {
	concerns := func(s Selector) bool { return slices.ContainsFunc(f.concerns, s.matches) }
	return o.wants(f.Rule) &&
		(o.Controller == "" || o.Controller == f.Controller) &&
		concerns(Selector{Namespace: o.Namespace}) &&
		(len(o.Objects) == 0 || slices.ContainsFunc(o.Objects, concerns))
}

// Run applies every rule to a recording, in time linear in its size.
func Run(recording *collector.Recording, opts Options) Report {
	report := Report{Spans: recording.Spans, Foreign: recording.Foreign, Reconciles: len(recording.Reconciles), Calls: len(recording.Calls)}
	var hidden []string
	report.Findings, hidden = newIndex(recording).findings(opts)
	report.noteLimits(recording.Processes, opts)
	if len(hidden) > 0 {
		report.Notes = append(report.Notes, "The filters hide findings of "+strings.Join(hidden, ", ")+".")
	}
	return report
}

// findings gives those that opts keep, worst first, and the rules of the rest.
func (ix *index) findings(opts Options) (findings []Finding, hidden []string) {
	var kept []*fault
	for _, f := range foldConsequences(ix.faults()) {
		if opts.keeps(f) {
			kept = append(kept, f)
		} else {
			hidden = append(hidden, f.Rule)
		}
	}
	findings = mergeRepeats(kept)
	order := RuleIDs()
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(a.Confidence, b.Confidence), // "proven" sorts first
			cmp.Compare(slices.Index(order, a.Rule), slices.Index(order, b.Rule)),
			cmp.Compare(b.Lost, a.Lost), cmp.Compare(b.Count, a.Count))
	})
	return findings, distinct(hidden)
}

// faults runs the rules side by side: they only read the index.
func (ix *index) faults() []*fault {
	found := make([][]*fault, len(rules))
	var running sync.WaitGroup
	for i, rule := range rules {
		running.Go(func() {
			found[i] = slices.DeleteFunc(rule.check(ix), func(f *fault) bool {
				return f == nil || f.external && !rule.FromOutside
			})
			for _, f := range found[i] {
				f.Rule = rule.ID
			}
		})
	}
	running.Wait()
	return slices.Concat(found...)
}

func (r *Report) noteLimits(processes []*collector.Process, opts Options) {
	external, gaps, dropped := false, 0, int64(0)
	for _, process := range processes {
		external = external || process.External
		gaps += len(process.Gaps)
		dropped += process.Dropped
	}
	for _, rule := range rules {
		if opts.wants(rule.ID) && (r.Empty() || external && !rule.FromOutside) {
			r.NotChecked = append(r.NotChecked, rule.ID)
		}
	}
	if external && len(r.NotChecked) > 0 {
		r.Notes = append(r.Notes, "Not checked, since a recording made from outside shows no reconciles: "+strings.Join(r.NotChecked, ", ")+".")
	}
	if gaps > 0 || dropped > 0 {
		how := "sampled away or lost"
		if dropped > 0 {
			how = fmt.Sprintf("the exporter dropped %d", dropped)
		}
		r.Notes = append(r.Notes, fmt.Sprintf("Spans are missing (%s; %s). No rule concludes anything from a gap, so a fault may hide there.",
			terminal.Count(gaps, "gap"), how))
	}
	if r.Empty() {
		r.Notes = append(r.Notes, "To get spans from a controller, start the operator with --tracing-file, or run it under 'rtrace record'.")
	} else if r.Foreign > 0 {
		r.Notes = append(r.Notes, terminal.Count(r.Foreign, "span")+" came from other software.")
	}
}
