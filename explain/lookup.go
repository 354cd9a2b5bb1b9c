package explain

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
	"github.com/reconciletrace/reconciletrace/model"
)

const suggestions = 5

// resolve finds the one object that a selector names.
func resolve(recording *model.Recording, selector diagnose.Selector) (diagnose.Object, error) {
	if recording.Spans == recording.Foreign {
		return diagnose.Object{}, fmt.Errorf("%s, and none came from a controller", words.Count(recording.Spans, "span"))
	}
	matches := func(objects iter.Seq[diagnose.Object]) (found []diagnose.Object) {
		for o := range objects {
			if selector.Matches(&model.Object{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}) && o.Name != "" && len(found) < maxListed && !slices.Contains(found, o) {
				found = append(found, o)
			}
		}
		return found
	}
	found := matches(mentioned(recording))
	if len(found) == 0 {
		found = matches(everRead(recording))
	}
	if len(found) == 0 && selector.Name != "" {
		// A controller that never read its request has not revealed the kind.
		found = matches(func(yield func(diagnose.Object) bool) {
			for o := range mentioned(recording) {
				if o.Kind == "" && !yield(diagnose.Object{Kind: selector.Kind, Namespace: o.Namespace, Name: o.Name}) {
					return
				}
			}
		})
	}
	switch len(found) {
	case 0:
		return diagnose.Object{}, fmt.Errorf("no %s in the recording; the nearest are %s", terminal.Escape(selector.String()), selectors(nearest(recording, selector)))
	case 1:
		return found[0], nil
	}
	return diagnose.Object{}, fmt.Errorf("%s could be any of %s; name one", terminal.Escape(selector.String()), selectors(found))
}

func selectors(objects []diagnose.Object) string {
	return terminal.Escape(words.Some(series.Map(objects, func(o diagnose.Object) string { return diagnose.Selector(o).String() })))
}

// mentioned yields, many times over, each object that a span is about.
func mentioned(recording *model.Recording) iter.Seq[diagnose.Object] {
	return func(yield func(diagnose.Object) bool) {
		stop := func(o *model.Object) bool { return !yield(diagnose.ObjectOf(o)) }
		_ = slices.ContainsFunc(recording.Rollouts, func(c *model.Rollout) bool {
			return stop(c.Object) || slices.ContainsFunc(c.Reports, func(r *model.Report) bool {
				return slices.ContainsFunc(r.Standing.Chain, func(l model.Link) bool { return stop(l.Object) })
			})
		}) ||
			slices.ContainsFunc(recording.Calls, func(c *model.Call) bool { return c.Reconcile == nil && stop(c.Object) }) ||
			slices.ContainsFunc(recording.Stalls, func(s *model.Stall) bool { return stop(s.Object) }) ||
			slices.ContainsFunc(recording.Filtered, func(e *model.Filtered) bool { return stop(e.Object) }) ||
			slices.ContainsFunc(recording.Reconciles, func(p *model.Reconcile) bool {
				for o := range handled(p) {
					if stop(o) {
						return true
					}
				}
				return stop(p.Object)
			})
	}
}

func everRead(recording *model.Recording) iter.Seq[diagnose.Object] {
	return func(yield func(diagnose.Object) bool) {
		for _, r := range recording.Reconciles {
			for read := range r.Reads.All() {
				if !yield(diagnose.Object{Kind: read.Kind, Namespace: read.Namespace, Name: read.Name}) {
					return
				}
			}
		}
	}
}

// nearest ranks objects by the pairs of letters that they share with a selector, the name's most.
func nearest(recording *model.Recording, selector diagnose.Selector) []diagnose.Object {
	scores := map[diagnose.Object]float64{}
	for o := range mentioned(recording) {
		if _, scored := scores[o]; !scored && o.Name != "" {
			scores[o] = 4*likeness(selector.Name, o.Name) + 2*likeness(selector.Kind, o.Kind) + likeness(selector.Namespace, o.Namespace)
		}
	}
	return series.First(slices.SortedFunc(maps.Keys(scores), func(a, b diagnose.Object) int {
		if order := cmp.Compare(scores[b], scores[a]); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}), suggestions)
}

// likeness is Dice's coefficient, from 0 to 1.
func likeness(a, b string) float64 {
	a, b = " "+strings.ToLower(a)+" ", " "+strings.ToLower(b)+" "
	shared := 0
	for i := range len(a) - 1 {
		if strings.Contains(b, a[i:i+2]) {
			shared++
		}
	}
	return min(1, 2*float64(shared)/float64(len(a)+len(b)-2))
}
