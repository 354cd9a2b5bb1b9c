package rule

import (
	"cmp"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/model"
)

// Lasting is how long a failure must go on to be more than a burst, and how long a reaction may take.
const Lasting = 10 * time.Second

// maxLooks bounds the spans that one question looks at, which keeps the rules linear.
const maxLooks = 256

// Answer says whether something happened.
type Answer int

// The answers. No is given only where the recording holds all that the key did in the window.
const (
	Unknown Answer = iota
	Yes
	No
)

// Window is a stretch of one key's life, without the spans that bound it.
type Window struct {
	facts    *Facts
	key      *model.Key
	from, to model.Time
	// elastic is true where the window may end early, once it holds maxLooks spans.
	elastic bool
}

// After is the time that a span's consequences get: Lasting from its start, or until its process was
// stopped in good order if that is sooner.
func (f *Facts) After(span *model.Span) Window {
	w := f.Ever(span)
	w.to, w.elastic = min(w.to, span.Start.Add(Lasting)), true
	return w
}

// Ever is all the time after a span's start. Only a process that was stopped in good order can answer No.
func (f *Facts) Ever(span *model.Span) Window {
	return Window{facts: f, key: span.Key, from: span.Start, to: cmp.Or(f.keys[span.Key].interrupted, span.Process.Stopped, model.Forever)}
}

// Between is the time from the start of one span to the start of another.
func (f *Facts) Between(earlier, later *model.Span) Window {
	return Window{facts: f, key: earlier.Key, from: earlier.Start, to: later.Start - 1}
}

// Before is some time up to a span's start.
func (f *Facts) Before(span *model.Span, d time.Duration) Window {
	return Window{facts: f, key: span.Key, from: span.Start.Add(-d), to: span.Start - 1}
}

// Length is how long the window is. Less than Lasting, for After, means that the process was stopped.
func (w Window) Length() time.Duration { return w.to.Sub(w.from) }

// Within gives the first few hundred of some spans that started in the window.
func Within[R model.Record](w Window, spans []R) []R {
	inside, _ := within(w, spans)
	return inside
}

func within[R model.Record](w Window, spans []R) (inside []R, more bool) {
	inside = startedAfter(spans, w.from)
	inside = inside[:len(inside)-len(startedAfter(inside, w.to))]
	return series.First(inside, maxLooks), len(inside) > maxLooks
}

// Happened finds the first of some of the key's spans that started in the window and matches.
func Happened[R model.Record](w Window, spans []R, match func(R) bool) (found R, _ Answer) {
	inside, more := within(w, spans)
	if i := slices.IndexFunc(inside, match); i >= 0 {
		return inside[i], Yes
	}
	if more && w.elastic {
		w.to, more = series.Last(inside).AsSpan().Start, false
	}
	if more || w.to < w.from-1 || !w.key.Complete(w.from, max(w.from, w.to)) {
		return found, Unknown
	}
	return found, No
}

// Reconciles gives the first few hundred of the key's in the window.
func (w Window) Reconciles() []*model.Reconcile { return Within(w, w.facts.Reconciles(w.key)) }

// Reconcile asks whether the key had a reconcile that matches.
func (w Window) Reconcile(match func(*model.Reconcile) bool) Answer {
	_, answer := Happened(w, w.facts.Reconciles(w.key), match)
	return answer
}

// Write asks whether anyone made a write to an object that matches. Where other keys are seen to write
// it too, their missing spans count as well.
func (w Window) Write(object *model.Object, match func(*model.Call) bool) Answer {
	return w.write(object, oneKeyOfEachController, match)
}

// OwnWrite is Write for a match that only the key's controller can meet. Other controllers' missing spans do not count.
func (w Window) OwnWrite(object *model.Object, match func(*model.Call) bool) Answer {
	return w.write(object, keysOfOneController, match)
}

func (w Window) write(object *model.Object, doubtful sharing, match func(*model.Call) bool) Answer {
	_, answer := Happened(w, w.facts.Writes(object), match)
	if i, written := w.facts.histories.Place(object.Named()); answer == No && written && w.facts.shared[i] >= doubtful && !w.key.Process.Complete(w.from, w.to) {
		return Unknown
	}
	return answer
}

// Elsewhere asks whether another key that names an object had a reconcile that matches.
func (w Window) Elsewhere(object *model.Object, match func(*model.Reconcile) bool) Answer {
	answer := No
	for _, key := range w.facts.KeysFor(object) {
		if other := (Window{w.facts, key, w.from, w.to, true}); key != w.key && key.Process == w.key.Process {
			switch other.Reconcile(match) {
			case Yes:
				return Yes
			case Unknown:
				answer = Unknown
			}
		}
	}
	return answer
}

// Woken asks whether the key was queued, whether or not a worker took it in time.
func (w Window) Woken() Answer {
	later, until := startedAfter(w.key.Reconciles, w.from), w.to
	switch last := series.Last(w.key.Rollouts); {
	case len(later) > 0 && later[0].Start.Add(-later[0].QueueWait) <= w.to, len(later) == 0 && last.Queued:
		return Yes
	case len(later) > 0:
		until = later[0].Start
	case last.Rootless && !last.Continued:
		return Unknown // Only the root span tells of a key that is still in the queue.
	}
	if !w.key.Complete(w.from, until) {
		return Unknown
	}
	return No
}

// Throughout asks whether any reconcile of a process, at any time, matches. It looks at them all.
func (f *Facts) Throughout(process *model.Process, match func(*model.Reconcile) bool) Answer {
	if slices.ContainsFunc(f.Recording.Reconciles, func(r *model.Reconcile) bool { return r.Process == process && match(r) }) {
		return Yes
	}
	if process.Complete(0, model.Forever) {
		return No
	}
	return Unknown
}
