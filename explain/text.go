package explain

import (
	"io"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

// WriteText writes s for a person, in colour where w is a terminal.
func (s Story) WriteText(w io.Writer) error {
	page := terminal.NewPage(w)
	page.Line(page.Bold(terminal.Escape(s.Object.String())))
	if s.Earlier > 0 {
		page.Line(page.Dim("… " + words.Count(s.Earlier, "earlier entry") + "; --all shows them"))
	}
	day := ""
	for _, entry := range s.Timeline {
		if date := entry.Time.Format(time.DateOnly); date != day {
			day = date
			page.Line("\n" + page.Dim(day+" UTC"))
		}
		entry.addTo(page)
	}
	page.Line("")
	if err := page.Flush(); err != nil {
		return err
	}
	for _, finding := range s.Findings {
		if err := finding.WriteText(w); err != nil {
			return err
		}
	}
	page.Notes(s.Notes)
	if len(s.Waiting) == 0 {
		page.Line(page.Bold("Waiting for") + " " + page.Green("nothing") + " that the recording shows.")
		return page.Flush()
	}
	page.Line(page.Bold("Waiting for"))
	for _, wait := range s.Waiting {
		if wait.Controller != "" {
			wait.Summary += " [" + wait.Controller + "]"
		}
		page.Hanging("  - ", page.Yellow, wait.Summary)
	}
	return page.Flush()
}

func (e Entry) addTo(p *terminal.Page) {
	text := e.Summary
	if e.Controller != "" {
		text = e.Controller + ": " + text
	}
	if e.Duration > 0 && e.Type != "stalled" {
		text += " (" + words.Duration(e.Duration) + ")"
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
	p.Line(p.Dim(e.Time.Format(clockLayout)) + "  " + paint(p.Wrap(terminal.Escape(text), indent)))
	p.Details(strings.Repeat(" ", indent+2), e.Details)
}
