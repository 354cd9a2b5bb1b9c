package diagnose

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// Rule is one kind of fault, and its explanation.
type Rule struct {
	ID string `json:"id"`
	// Fault is one sentence. The others are a paragraph each: what counts as evidence, what looks
	// alike and is healthy, and what to do.
	Fault    string `json:"fault"`
	Evidence string `json:"evidence"`
	Healthy  string `json:"healthy"`
	Fix      string `json:"fix"`
	// FromOutside is true where calls are evidence enough, so that the rule works without reconcile spans.
	FromOutside bool `json:"fromOutside"`

	check func(*index) []*fault
	// causes are the rules whose findings on the same object or request are this one's consequences.
	causes []string
}

// rules is in order of harm: lost data, then work that never finishes, then waste.
var rules = []*Rule{
	&listClobber, &lostRace, &swallowedFailure, &discardedWrite, &permanentError, &stalled,
	&stuckFinalizer, &neverCommitted, &staleRead, &earlyReady, &ownershipDrift, &needlessRestart,
	&fieldFight, &hotLoop, &missedWakeup, &throttled, &surpriseInformer, &noOpWrite,
}

// Rules lists every rule, the most harmful first.
func Rules() []Rule {
	all := make([]Rule, len(rules))
	for i, rule := range rules {
		all[i] = *rule
		for _, paragraph := range []*string{&all[i].Evidence, &all[i].Healthy, &all[i].Fix} {
			*paragraph = strings.Join(strings.Fields(*paragraph), " ") // The source wraps it.
		}
	}
	return all
}

// RuleIDs lists the ID of every rule.
func RuleIDs() []string { return texts(rules, func(r *Rule) string { return r.ID }) }

// LookupRule finds a rule by its ID. The error lists those that exist.
func LookupRule(id string) (Rule, error) {
	i := slices.Index(RuleIDs(), id)
	if i < 0 {
		return Rule{}, fmt.Errorf("no rule %q; the rules are %s", id, strings.Join(RuleIDs(), ", "))
	}
	return Rules()[i], nil
}

// Sections is the explanation after Fault, under its headings.
func (r Rule) Sections() []Detail {
	sections := []Detail{{"Evidence", r.Evidence}, {"Not a fault", r.Healthy}, {"Fix", r.Fix}}
	if len(r.causes) > 0 {
		sections = append(sections, Detail{"Told inside its findings", strings.Join(r.causes, ", ") + "."})
	}
	return sections
}

// WriteText writes the explanation for a person.
func (r Rule) WriteText(w io.Writer) error {
	const readable = 100
	page := newPage(w)
	if page.Width == 0 || page.Width > readable {
		page.Width = readable
	}
	page.hanging(r.ID+": ", page.Bold, r.Fault)
	for _, section := range r.Sections() {
		page.line("\n" + page.Bold(section.Label))
		page.hanging("  ", page.Dim, section.Text)
	}
	return page.writeTo(w)
}
