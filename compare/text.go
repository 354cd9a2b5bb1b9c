package compare

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

// WriteText writes r for a person, in colour where w is a terminal.
func (r Result) WriteText(w io.Writer) error {
	style, out := terminal.For(w), bufio.NewWriter(w) // out keeps the first error for Flush.
	for _, row := range r.Kinds {
		writeKind(out, style, row)
	}
	writeSpans(out, style, r.Spans)
	for _, warning := range r.Warnings {
		const label = "Warning: "
		fmt.Fprintln(out, style.Yellow(label)+style.Wrap(terminal.Escape(warning), len(label)))
	}
	for _, row := range r.Kinds {
		fmt.Fprintf(out, "%s: %s\n", terminal.Escape(row.Name), style.Bold(paint(style, row, row.Conclusion())))
	}
	return out.Flush()
}

func paint(style terminal.Style, row Row, text string) string {
	switch row.Verdict {
	case Better:
		return style.Green(text)
	case Worse:
		return style.Red(text)
	case Unknown:
		return style.Yellow(text)
	}
	return text
}

// table aligns lines of cells. Only a line's last cell may be coloured, since its width is not counted.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) line(cells ...string) { fmt.Fprintln(t, strings.Join(cells, "\t")) }

func (t table) end(w io.Writer) {
	_ = t.Flush()
	fmt.Fprintln(w)
}

func writeKind(w io.Writer, style terminal.Style, row Row) {
	t := newTable(w)
	t.line(terminal.Escape(row.Name), "before", "after")
	after := row.After.Figures()
	for i, figure := range row.Before.Figures() {
		value := after[i].Value
		if figure.Label == "median" && row.Change != nil {
			value += style.Dim(" (" + row.Change.String() + ")")
		}
		t.line("  "+figure.Label, figure.Value, value)
	}
	afterParts := row.After.Split.Parts()
	for i, part := range row.Before.Split.Parts() {
		t.line("  mean time: "+part.Name, row.Before.share(part), row.After.share(afterParts[i]))
	}
	t.end(w)
}

func (s Sample) share(part Part) string {
	if s.Time.Total == 0 {
		return "-"
	}
	if slices.Contains(s.Unknown, part.Name) {
		return "unknown"
	}
	percent := 100 * float64(part.Time) * float64(s.Time.N) / float64(s.Time.Total)
	return fmt.Sprintf("%s (%.0f%%)", words.Duration(part.Time), percent)
}

func writeSpans(w io.Writer, style terminal.Style, rows []Row) {
	if len(rows) == 0 {
		return
	}
	t := newTable(w)
	header := []string{"span", ""}
	for _, figure := range (Sample{}).SpanFigures() {
		header = append(header, figure.Label)
	}
	t.line(append(header, "change")...)
	values := func(cells []string, sample Sample) []string {
		for _, figure := range sample.SpanFigures() {
			cells = append(cells, figure.Value)
		}
		return cells
	}
	for _, row := range rows {
		verdict := paint(style, row, string(row.Verdict)+" "+row.significance())
		if row.Verdict == Unknown {
			verdict = style.Dim(row.Doubt)
		}
		t.line(append(values([]string{terminal.Escape(row.Name), "before"}, row.Before), row.Change.String())...)
		t.line(append(values([]string{"", "after"}, row.After), verdict)...)
	}
	t.end(w)
}
