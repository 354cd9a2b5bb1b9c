package collector

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// linker joins spans to their parents.
type linker struct {
	*Recording
	traces map[trace.TraceID]membership
	passes map[trace.SpanID]*Reconcile
}

// membership is the convergence that a trace is part of.
type membership struct {
	*Convergence
	// rooted is true where the trace's own root span is there and has counted its children.
	rooted bool
}

func link(r *Recording, roots []*Convergence, steps Steps) {
	l := linker{r, make(map[trace.TraceID]membership, len(roots)), make(map[trace.SpanID]*Reconcile, len(r.Reconciles))}
	for _, root := range roots {
		l.addRoot(root)
	}
	for i := range r.Reconciles {
		l.addPass(i)
	}
	var linking sync.WaitGroup
	linking.Go(func() {
		for i := range r.Calls {
			l.addCall(i)
		}
	})
	addSteps(&l, steps.Pending, func(s *Steps) *[]*Pending { return &s.Pending })
	addSteps(&l, steps.Actions, func(s *Steps) *[]*Action { return &s.Actions })
	addSteps(&l, steps.Schedules, func(s *Steps) *[]*Schedule { return &s.Schedules })
	for _, stall := range r.Stalls {
		if !stall.Queued {
			stall.Reconcile = l.parent(&stall.Span)
		}
	}
	linking.Wait()
	for _, pass := range r.Reconciles {
		if !l.traces[pass.TraceID].rooted {
			pass.Convergence.countPass(pass)
		}
	}
	slices.SortStableFunc(r.Convergences, func(a, b *Convergence) int { return cmp.Compare(a.Start, b.Start) })
}

// firstTrace returns the trace that a convergence id names.
func firstTrace(id string, own trace.TraceID) trace.TraceID {
	if id != "" {
		if first, err := trace.TraceIDFromHex(id); err == nil {
			return first
		}
	}
	return own
}

func (l *linker) addRoot(root *Convergence) {
	root.Process.External = root.Process.External || root.External
	first := firstTrace(root.Convergence.ID, root.TraceID)
	c := l.traces[first].Convergence
	if c == nil {
		c = root
		l.Convergences = append(l.Convergences, c)
		l.traces[first] = membership{Convergence: c}
	} else {
		c.End = max(c.End, root.End)
		// A last trace that did nothing means that the ones before it had done all the work.
		if c.Ending = root.Ending; c.Ending == schema.Idle {
			c.Ending = schema.Converged
		}
		c.Continued, c.Left = root.Continued, root.Left
		c.Reconciles += root.Reconciles
		c.Actions += root.Actions
		c.Writes += root.Writes
		c.Conflicts += root.Conflicts
	}
	c.Rootless = c.Continued
	l.traces[root.TraceID] = membership{c, true}
}

func (l *linker) addPass(i int) {
	pass := l.Reconciles[i]
	l.passes[pass.ID] = pass
	c := l.traces[pass.TraceID].Convergence
	if c == nil {
		first := firstTrace(pass.ConvergenceID, pass.TraceID)
		if c = l.traces[first].Convergence; c == nil {
			c = &Convergence{
				Span:        Span{TraceID: pass.TraceID, ID: pass.Parent, Process: pass.Process},
				Convergence: schema.Convergence{ID: first.String(), Controller: pass.Controller, Object: pass.Object, Ending: schema.Idle},
				Rootless:    true,
			}
			l.Convergences = append(l.Convergences, c)
			l.traces[first] = membership{Convergence: c}
		}
		l.traces[pass.TraceID] = membership{Convergence: c}
	}
	pass.Convergence, c.Passes = c, appendFrom(c.Passes, l.Reconciles, i)
}

// countPass does for a reconcile what its missing root span would have done.
func (c *Convergence) countPass(pass *Reconcile) {
	stretch(&c.Start, &c.End, pass.Start.Add(-pass.QueueWait), pass.End)
	c.Reconciles++
	if pass.Steps != nil {
		c.Actions += int64(len(pass.Steps.Actions))
	}
	for _, call := range pass.Calls {
		if call.IsWrite() {
			c.Writes++
		}
		if call.Outcome == schema.Conflict {
			c.Conflicts++
		}
	}
	if c.Object.UID == "" && pass.Object.Kind != "" {
		c.Object = pass.Object
	}
	worked := c.Writes > 0 || pass.Steps != nil || pass.Result != schema.Done && pass.Result != schema.RequeueAfter
	if c.Rootless && worked {
		c.Ending = schema.Unsettled
	}
}

func (l *linker) parent(s *Span) *Reconcile {
	if pass := l.passes[s.Parent]; pass != nil && pass.TraceID == s.TraceID {
		return pass
	}
	return nil
}

// enclosing finds the reconcile above s. An action, or a span of the operator's own that is not in
// the recording, may lie between; but a trace's reconciles are of one key, so they never overlap.
func (l *linker) enclosing(s *Span) *Reconcile {
	if pass := l.parent(s); pass != nil {
		return pass
	}
	c := l.traces[s.TraceID].Convergence
	if c == nil {
		return nil
	}
	after := sort.Search(len(c.Passes), func(i int) bool { return c.Passes[i].Start > s.Start })
	if after > 0 && c.Passes[after-1].End >= s.Start {
		return c.Passes[after-1]
	}
	return nil
}

func (l *linker) addCall(i int) {
	call := l.Calls[i]
	if pass := l.enclosing(&call.Span); pass != nil {
		call.Reconcile, call.Convergence, pass.Calls = pass, pass.Convergence, appendFrom(pass.Calls, l.Calls, i)
	} else {
		call.Convergence = l.traces[call.TraceID].Convergence
	}
	if c := call.Convergence; c != nil {
		c.Calls = appendFrom(c.Calls, l.Calls, i)
	}
}

func addSteps[T any, P typed[T]](l *linker, items []P, list func(*Steps) *[]P) {
	for i, item := range items {
		if pass := l.enclosing(item.span()); pass != nil {
			if pass.Steps == nil {
				pass.Steps = &Steps{}
			}
			*list(pass.Steps) = appendFrom(*list(pass.Steps), items, i)
		}
	}
}

// appendFrom adds all[i] to list. While list is a run of all, as one worker's spans are, it takes no memory.
func appendFrom[P comparable](list, all []P, i int) []P {
	if from := i - len(list); len(list) == 0 || all[from] == list[0] {
		return all[from : i+1 : i+1]
	}
	return append(list, all[i])
}
