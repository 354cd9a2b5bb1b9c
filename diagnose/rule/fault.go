package rule

import (
	"slices"

	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/model"
)

// Confidence says how far the evidence goes.
type Confidence string

// The degrees of confidence, which sort in this order.
const (
	// Proven means that the recording holds both the cause and the effect.
	Proven Confidence = "proven"
	// Suspected means that a healthy operator could have left the same spans.
	Suspected Confidence = "suspected"
)

// Severity says what a fault costs.
type Severity string

// The severities, which sort in this order.
const (
	// Blocking keeps a rollout from finishing.
	Blocking Severity = "blocking"
	// Harmful loses data, restarts Pods, reports a wrong state, or will break something later.
	Harmful Severity = "harmful"
	Waste   Severity = "waste"
)

// Detail is one labelled fact.
type Detail struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Evidence names a span, in hex.
type Evidence struct {
	TraceID string `json:"traceId"`
	SpanID  string `json:"spanId"`
}

// MaxEvidence keeps a finding readable when its fault happened thousands of times.
const MaxEvidence = 10

// Fault is a rule's finding on one object. Those of one controller, kind, Site and Variant are
// reported as one.
type Fault struct {
	Confidence Confidence
	// Severity is set where it is not the rule's.
	Severity   Severity
	Controller string
	Object     *model.Object
	Summary    string
	Details    []Detail
	Fix        string
	// Site is the operator's file and line, where known.
	Site    string
	Variant string
	// Count is how often it happened, and Lost when it cost time.
	Count int
	Lost  model.Periods
	// Minor is true for one that only adds to the totals of another, and is nothing by itself.
	Minor bool

	// The rest decides which other faults are this one's consequences: those that meet it in time, in
	// a controller, in an object and, where both name some, in fields.

	During model.Period
	// Concerns are Object, then the objects whose reconciles or writes had a part in the fault.
	Concerns []*model.Object
	// Accomplices are the other controllers that had a part in it.
	Accomplices []string
	Paths       model.Changes
	// Wide is true where the fault holds up every object of its controller.
	Wide bool

	Evidence []Evidence
	// External is true where some of the evidence was recorded from outside.
	External bool
	// Reported is true for one that InReports started.
	Reported bool
}

// On starts a fault that happened once.
func On(confidence Confidence, controller string, object *model.Object) *Fault {
	return &Fault{Confidence: confidence, Controller: controller, Object: object, Count: 1, Concerns: []*model.Object{object}}
}

// InCalls starts a fault that consists of calls to one object, and takes its place from the last.
func InCalls(confidence Confidence, calls ...*model.Call) *Fault {
	last := series.Last(calls)
	f := On(confidence, last.Controller, last.Object)
	f.Site, f.Count = last.Site, len(calls)
	f.CiteCalls(calls...)
	return f
}

// InReconciles starts a fault that consists of reconciles of one key.
func InReconciles(confidence Confidence, reconciles ...*model.Reconcile) *Fault {
	last := series.Last(reconciles)
	f := On(confidence, last.Controller, last.Object)
	f.Count = len(reconciles)
	f.CiteReconciles(reconciles...)
	return f
}

// Detail adds a fact, unless its text is empty.
func (f *Fault) Detail(label, text string) {
	if text != "" {
		f.Details = append(f.Details, Detail{label, text})
	}
}

// Cost adds a period that the fault wasted. Periods that overlap count once.
func (f *Fault) Cost(from, to model.Time) {
	f.Lost = append(f.Lost, model.Period{From: from, To: max(from, to)})
}

// Concern adds an object that had a part in the fault.
func (f *Fault) Concern(object *model.Object) {
	if object.Name != "" && !slices.ContainsFunc(f.Concerns, object.SameName) {
		f.Concerns = append(f.Concerns, object)
	}
}

// Cite adds a span to the evidence.
func (f *Fault) Cite(span *model.Span) {
	f.During.Stretch(span.Start, span.End)
	f.External = f.External || span.Process.External
	f.CiteCause(&model.Cause{TraceID: span.TraceID.String(), SpanID: span.ID.String()})
}

// CiteCause adds a span that another one names. cause may be nil.
func (f *Fault) CiteCause(cause *model.Cause) {
	if cause == nil {
		return
	}
	if e := (Evidence{cause.TraceID, cause.SpanID}); len(f.Evidence) < MaxEvidence && !slices.Contains(f.Evidence, e) {
		f.Evidence = append(f.Evidence, e)
	}
}

// CiteCalls cites the first few and the last.
func (f *Fault) CiteCalls(calls ...*model.Call) {
	for _, call := range series.Ends(calls) {
		f.Cite(&call.Span)
		if f.Concern(call.Object); call.Reconcile != nil {
			f.Concern(call.Reconcile.Object)
		} else if call.Rollout != nil {
			f.Concern(call.Rollout.Object)
		}
	}
}

// CiteReconciles cites the first few and the last.
func (f *Fault) CiteReconciles(reconciles ...*model.Reconcile) {
	for _, r := range series.Ends(reconciles) {
		f.Cite(&r.Span)
		f.Concern(r.Object)
	}
}
