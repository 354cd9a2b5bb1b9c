package diagnose

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/rules"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

// Rule is a rule's explanation.
type Rule struct{ rule.Rule }

// Rules lists the built-in rules, the most harmful first.
func Rules() (all []Rule) {
	for _, r := range rules.All() {
		all = append(all, explained(r))
	}
	return all
}

// LookupRule finds a built-in rule by its ID. The error lists those that exist.
func LookupRule(id string) (Rule, error) {
	r, err := lookup(rules.All(), id)
	return explained(r), err
}

func lookup(all []rule.Rule, id string) (rule.Rule, error) {
	if i := slices.Index(ids(all), id); i >= 0 {
		return all[i], nil
	}
	return rule.Rule{}, fmt.Errorf("no rule %q; the rules are %s", id, strings.Join(ids(all), ", "))
}

func ids(all []rule.Rule) []string {
	return series.Map(all, func(r rule.Rule) string { return r.ID })
}

func explained(r rule.Rule) Rule {
	r.Evidence, r.Healthy, r.Fix = paragraph(r.Evidence), paragraph(r.Healthy), paragraph(r.Fix)
	return Rule{r}
}

// paragraph undoes the wrapping of a rule's source.
func paragraph(text string) string { return strings.Join(strings.Fields(text), " ") }

// Sections is the explanation after Fault, under its headings.
func (r Rule) Sections() []rule.Detail {
	sections := []rule.Detail{{Label: "Severity", Text: string(r.Severity) + "."}, {Label: "Evidence", Text: r.Evidence}, {Label: "Not a fault", Text: r.Healthy}, {Label: "Fix", Text: r.Fix}}
	if len(r.Causes) > 0 {
		sections = append(sections, rule.Detail{Label: "Told inside its findings", Text: strings.Join(r.Causes, ", ") + "."})
	}
	return sections
}

// WriteText writes the explanation for a person.
func (r Rule) WriteText(w io.Writer) error {
	const readable = 100
	page := terminal.NewPage(w)
	if page.Width == 0 || page.Width > readable {
		page.Width = readable
	}
	page.Hanging(r.ID+": ", page.Bold, r.Fault)
	for _, section := range r.Sections() {
		page.Line("\n" + page.Bold(section.Label))
		page.Hanging("  ", page.Dim, section.Text)
	}
	return page.Flush()
}
