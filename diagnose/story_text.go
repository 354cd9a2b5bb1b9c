package diagnose

import (
	"io"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

// WriteText writes s for a person, in colour where w is a terminal.
func (s Story) WriteText(w io.Writer) error {
	page := newPage(w)
	page.line(page.Bold(terminal.Escape(s.Object.String())))
	if s.Earlier > 0 {
		page.line(page.Dim("… " + terminal.Count(s.Earlier, "earlier entry") + "; --all shows them"))
	}
	day := ""
	for _, entry := range s.Timeline {
		if date := entry.Time.Format(time.DateOnly); date != day {
			day = date
			page.line("\n" + page.Dim(day+" UTC"))
		}
		page.entry(entry)
	}
	page.line("")
	for _, finding := range s.Findings {
		page.finding(finding)
	}
	page.notes(s.Notes)
	if len(s.Waiting) == 0 {
		page.line(page.Bold("Waiting for") + " " + page.Green("nothing") + " that the recording shows.")
		return page.writeTo(w)
	}
	page.line(page.Bold("Waiting for"))
	for _, wait := range s.Waiting {
		if wait.Controller != "" {
			wait.Summary += " [" + wait.Controller + "]"
		}
		page.hanging("  - ", page.Yellow, wait.Summary)
	}
	return page.writeTo(w)
}

func (p *page) entry(e Entry) {
	text := e.Summary
	if e.Controller != "" {
		text = e.Controller + ": " + text
	}
	if e.Duration > 0 && e.Type != "stalled" {
		text += " (" + terminal.Duration(e.Duration) + ")"
	}
	paint := p.Bold
	switch {
	case e.Failed:
		paint = p.Red
	case e.Type == "ending":
		paint = p.Green
	case e.Controller == "":
		paint = p.Dim
	}
	const indent = len(clockLayout) + 2
	p.line(p.Dim(e.Time.Format(clockLayout)) + "  " + paint(p.Wrap(terminal.Escape(text), indent)))
	p.details(strings.Repeat(" ", indent+2), e.Details)
}
