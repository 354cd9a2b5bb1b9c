package diagnose

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

const suggestions = 5

// resolve finds the one object that a selector names.
func resolve(recording *collector.Recording, selector Selector) (Object, error) {
	if recording.Spans == recording.Foreign {
		return Object{}, fmt.Errorf("%s, and none came from a controller", terminal.Count(recording.Spans, "span"))
	}
	matches := func(objects iter.Seq[Object]) (found []Object) {
		for o := range objects {
			if selector.matches(o) && o.Name != "" && len(found) < nearby && !slices.Contains(found, o) {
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
		found = matches(func(yield func(Object) bool) {
			for o := range mentioned(recording) {
				if o.Kind == "" && !yield(Object{selector.Kind, o.Namespace, o.Name}) {
					return
				}
			}
		})
	}
	switch len(found) {
	case 0:
		return Object{}, fmt.Errorf("no %s in the recording; the nearest are %s", terminal.Escape(selector.String()), selectors(nearest(recording, selector)))
	case 1:
		return found[0], nil
	}
	return Object{}, fmt.Errorf("%s could be any of %s; name one", terminal.Escape(selector.String()), selectors(found))
}

func selectors(objects []Object) string {
	return terminal.Escape(some(texts(objects, func(o Object) string { return Selector(o).String() })))
}

// mentioned yields, many times over, each object that a span is about.
func mentioned(recording *collector.Recording) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		stop := func(o schema.Object) bool { return !yield(objectOf(o)) }
		_ = slices.ContainsFunc(recording.Convergences, func(c *collector.Convergence) bool { return stop(c.Object) }) ||
			slices.ContainsFunc(recording.Calls, func(c *collector.Call) bool { return c.Reconcile == nil && stop(c.Object) }) ||
			slices.ContainsFunc(recording.Stalls, func(s *collector.Stall) bool { return stop(s.Object) }) ||
			slices.ContainsFunc(recording.Filtered, func(e *collector.Filtered) bool { return stop(e.Object) }) ||
			slices.ContainsFunc(recording.Reconciles, func(p *collector.Reconcile) bool {
				for o := range handled(p) {
					if stop(o) {
						return true
					}
				}
				return stop(p.Object)
			})
	}
}

func everRead(recording *collector.Recording) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		for _, pass := range recording.Reconciles {
			for read := range pass.Reads.All() {
				if !yield(Object{read.Kind, read.Namespace, read.Name}) {
					return
				}
			}
		}
	}
}

// nearest ranks objects by the pairs of letters that they share with a selector, the name's most.
func nearest(recording *collector.Recording, selector Selector) []Object {
	scores := map[Object]float64{}
	for o := range mentioned(recording) {
		if _, scored := scores[o]; !scored && o.Name != "" {
			scores[o] = 4*likeness(selector.Name, o.Name) + 2*likeness(selector.Kind, o.Kind) + likeness(selector.Namespace, o.Namespace)
		}
	}
	return first(slices.SortedFunc(maps.Keys(scores), func(a, b Object) int {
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
