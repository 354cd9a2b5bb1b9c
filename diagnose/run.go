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
	return newIndex(recording).report(opts)
}

func (ix *index) report(opts Options) Report {
	report := Report{
		Spans: ix.Spans, Foreign: ix.Foreign, Reconciles: len(ix.Reconciles), Calls: len(ix.Calls),
		Notes: slices.Clone(ix.Notes),
	}
	var kept, hidden []*fault
	for _, f := range foldConsequences(ix.faults()) {
		if opts.keeps(f) {
			kept = append(kept, f)
		} else {
			hidden = append(hidden, f)
		}
	}
	report.Findings = mergeRepeats(kept)
	order := RuleIDs()
	slices.SortStableFunc(report.Findings, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(a.Confidence, b.Confidence),
			cmp.Compare(slices.Index(order, a.Rule), slices.Index(order, b.Rule)),
			cmp.Compare(b.Lost, a.Lost), cmp.Compare(b.Count, a.Count))
	})
	report.noteLimits(ix.Processes, opts)
	if len(hidden) > 0 {
		ids := distinct(texts(hidden, func(f *fault) string { return f.Rule }))
		report.Notes = append(report.Notes, "The filters hide findings of "+strings.Join(ids, ", ")+".")
	}
	return report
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
	if r.Foreign > 0 && !r.Empty() {
		r.Notes = append(r.Notes, terminal.Count(r.Foreign, "span")+" came from other software.")
	}
}
