package diagnose

import (
	"fmt"
	"io"
	"strings"

	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

// WriteText writes r for a person, in colour where w is a terminal.
func (r Report) WriteText(w io.Writer) error {
	page := newPage(w)
	for _, finding := range r.Findings {
		page.finding(finding)
	}
	page.line(r.verdict(page.Style))
	page.notes(r.Notes)
	return page.writeTo(w)
}

func (r Report) verdict(style terminal.Style) string {
	if r.Empty() {
		return style.Yellow("Nothing was checked: " + terminal.Count(r.Spans, "span") + ", and none came from a controller.")
	}
	scope := fmt.Sprintf(" in %s (%s, %s).", terminal.Count(r.Spans, "span"),
		terminal.Count(r.Reconciles, "reconcile"), terminal.Count(r.Calls, "API call"))
	if len(r.Findings) == 0 {
		return style.Green("No findings") + scope
	}
	return style.Bold(terminal.Count(len(r.Findings), "finding")) + scope +
		" More on a rule: rtrace diagnose --explain " + r.Findings[0].Rule
}

// page is text on its way to a terminal. Every method but line escapes what it is given.
type page struct {
	terminal.Style
	text strings.Builder
}

func newPage(w io.Writer) *page { return &page{Style: terminal.For(w)} }

func (p *page) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, p.text.String())
	return err
}

func (p *page) line(text string) { p.text.WriteString(text + "\n") }

// hanging writes text after a label, and wraps it under its own start.
func (p *page) hanging(label string, paint func(string) string, text string) {
	p.line(paint(label) + p.Wrap(terminal.Escape(text), len(label)))
}

func (p *page) notes(notes []string) {
	for _, note := range notes {
		p.hanging("Note: ", p.Yellow, note)
	}
}

func (p *page) details(indent string, details []Detail) {
	width := 0
	for _, detail := range details {
		width = max(width, len(detail.Label))
	}
	for _, detail := range details {
		p.hanging(fmt.Sprintf("%s%-*s  ", indent, width, terminal.Escape(detail.Label)), p.Dim, detail.Text)
	}
}

func (p *page) finding(f Finding) {
	paint := p.Red
	if f.Confidence == Suspected {
		paint = p.Yellow
	}
	heading := f.Object.String()
	if f.Controller != "" {
		heading += ", controller " + f.Controller
	}
	p.line(p.Bold(paint(f.Rule)) + " (" + string(f.Confidence) + ")  " + p.Bold(terminal.Escape(heading)))
	p.hanging("  ", p.Dim, f.Summary)

	details := append([]Detail(nil), f.Details...)
	if f.Lost > 0 {
		details = append(details, Detail{"Time lost", terminal.Duration(f.Lost)})
	}
	if len(f.Others) > 0 {
		details = append(details, Detail{"Also on", fmt.Sprintf("%s (%d times in all)", some(texts(f.Others, Object.String)), f.Count)})
	}
	for _, consequence := range f.Consequences {
		details = append(details, Detail{"It led to", consequence.Summary})
	}
	p.details("  ", details)
	p.hanging("  Fix: ", p.Green, f.Fix)

	where := terminal.Escape(f.Site)
	if len(f.Evidence) > 0 {
		where = strings.TrimSpace(where + "    trace " + f.Evidence[0].TraceID)
	}
	p.line("  " + p.Dim(where) + "\n")
}
