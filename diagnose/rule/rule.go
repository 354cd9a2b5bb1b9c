// Package rule is what a rule is written on: the [Rule] type, the [Fault] that it reports, and the
// [Facts] that it asks two questions of.
//
//   - Did it happen afterwards? A [Window] answers yes, no or unknown, so no rule looks for gaps.
//   - Was that progress? [Facts.Effects] classes each effect as new, repeated, periodic or reverted.
//
// A rule must rest on evidence that later spans cannot take back. Then a recording that is cut short,
// or sampled, never shows a fault that the whole one lacks.
package rule

// Rule is one kind of fault, and its explanation.
type Rule struct {
	ID string `json:"id"`
	// Fault is one sentence. The others are a paragraph each: what counts as evidence, what looks
	// alike and is healthy, and what to do.
	Fault    string `json:"fault"`
	Evidence string `json:"evidence"`
	Healthy  string `json:"healthy"`
	Fix      string `json:"fix"`
	// Severity is that of its faults, Harmful if empty.
	Severity Severity `json:"severity"`
	// Fallback is true for a rule that says that a rollout is stuck rather than why. Its fault is told
	// inside any blocking one on the same objects.
	Fallback bool `json:"-"`
	// FromOutside is true where calls are evidence enough, so that the rule works without reconcile spans.
	FromOutside bool `json:"fromOutside"`
	// Causes are the rules whose findings on the same object are this one's consequences.
	Causes []string `json:"-"`
	// Check runs beside the other rules, so it must only read. A nil Fault is ignored.
	Check func(*Facts) []*Fault `json:"-"`
}
