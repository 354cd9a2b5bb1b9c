// Package terminal makes recorded text safe to print, and colours it where a person is reading.
package terminal

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Escape writes out whatever a terminal would obey or hide, as Go does in a quoted string: control
// characters, line breaks and direction overrides. Invalid UTF-8 becomes U+FFFD.
func Escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unprintable) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if unprintable(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }

// Style is what one output can show. The zero value is plain text of any width.
type Style struct {
	Color bool
	// Width is in columns, and zero where lines are not to be wrapped.
	Width int
	// Height is in lines, and zero where unknown.
	Height int
}

// For gives w's style: plain unless w is a terminal, and without colour under NO_COLOR or TERM=dumb.
func For(w io.Writer) Style {
	if page, ok := w.(*Page); ok {
		return page.Style
	}
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return Style{}
	}
	width, height, _ := term.GetSize(int(file.Fd())) // zero where unknown
	return Style{Color: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", Width: width, Height: height}
}

// Bold emphasises text. Like the colours, it does not escape it.
func (s Style) Bold(text string) string { return s.paint("1", text) }

// Dim sets text back.
func (s Style) Dim(text string) string { return s.paint("2", text) }

// Red marks a failure.
func (s Style) Red(text string) string { return s.paint("31", text) }

// Green marks a success.
func (s Style) Green(text string) string { return s.paint("32", text) }

// Yellow marks a doubt.
func (s Style) Yellow(text string) string { return s.paint("33", text) }

func (s Style) paint(code, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Wrap breaks uncoloured text at spaces. The text starts at column indent, and so do its further lines.
func (s Style) Wrap(text string, indent int) string {
	const narrowest = 30
	room := s.Width - indent
	if room < narrowest {
		return text
	}
	var wrapped strings.Builder
	used := 0
	for word := range strings.SplitSeq(text, " ") {
		length := utf8.RuneCountInString(word)
		if used > 0 && used+1+length > room {
			wrapped.WriteString("\n" + strings.Repeat(" ", indent))
			used = 0
		} else if used > 0 {
			wrapped.WriteByte(' ')
			used++
		}
		wrapped.WriteString(word)
		used += length
	}
	return wrapped.String()
}
