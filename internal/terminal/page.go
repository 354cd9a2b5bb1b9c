package terminal

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
)

// Page is text on its way to an output. Every method but Line escapes what it is given.
type Page struct {
	Style
	out  io.Writer
	text strings.Builder
}

// NewPage starts a page in w's style.
func NewPage(w io.Writer) *Page { return &Page{Style: For(w), out: w} }

// Draft starts a page of the same style whose text is only measured.
func (p *Page) Draft() *Page { return &Page{Style: p.Style} }

// Lines counts those added so far.
func (p *Page) Lines() int { return strings.Count(p.text.String(), "\n") }

// Write adds text that was written for this page's style.
func (p *Page) Write(text []byte) (int, error) { return p.text.Write(text) }

// Flush writes what has been added so far.
func (p *Page) Flush() error {
	defer p.text.Reset()
	_, err := io.WriteString(p.out, p.text.String())
	return err
}

// Line adds text as it is.
func (p *Page) Line(text string) { p.text.WriteString(text + "\n") }

// Hanging adds text after a label, and wraps it under its own start.
func (p *Page) Hanging(label string, paint func(string) string, text string) {
	p.Line(paint(label) + p.Wrap(Escape(text), utf8.RuneCountInString(label)))
}

// Notes adds a line for each.
func (p *Page) Notes(notes []string) {
	for _, note := range notes {
		p.Hanging("Note: ", p.Yellow, note)
	}
}

// Details adds labelled facts, aligned.
func (p *Page) Details(indent string, details []rule.Detail) {
	width := 0
	for _, detail := range details {
		width = max(width, len(detail.Label))
	}
	for _, detail := range details {
		p.Hanging(fmt.Sprintf("%s%-*s  ", indent, width, Escape(detail.Label)), p.Dim, detail.Text)
	}
}
