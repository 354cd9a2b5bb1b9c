package diagnose

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
	"github.com/reconciletrace/reconciletrace/model"
)

// shownRollouts keeps the answer on one screen. JSON has them all.
const shownRollouts = 20

func addUnfinished(page *terminal.Page, all []Unfinished) {
	inChain := map[Object]bool{}
	for _, u := range series.First(all, shownRollouts) {
		if inChain[u.Object] && len(u.Others) == 0 {
			continue
		}
		for _, link := range u.WaitingOn {
			inChain[link.Object] = true
		}
		u.addTo(page)
	}
	if len(all) > shownRollouts {
		page.Line(page.Dim(fmt.Sprintf("… and %d more unfinished; --object or --format json shows them\n", len(all)-shownRollouts)))
	}
}

// WriteText writes u as a Report does.
func (u Unfinished) WriteText(w io.Writer) error {
	page := terminal.NewPage(w)
	u.addTo(page)
	return page.Flush()
}

// Headline gives the state and the duration, as in "stuck for 4m2s".
func (u Unfinished) Headline() string {
	return map[State]string{Stuck: "stuck for ", Failed: "failed after ", InProgress: "in progress for "}[u.State] + words.Duration(u.Duration)
}

// OwnReason is Reason, unless that says no more than WaitingOn does.
func (u Unfinished) OwnReason() string {
	if len(u.WaitingOn) > 0 && u.Reason == string(model.LeftChild) {
		return ""
	}
	return u.Reason
}

func (u Unfinished) addTo(page *terminal.Page) {
	paint := page.Red
	if u.State == InProgress {
		paint = page.Yellow
	}
	heading := u.Object.String()
	if u.Generation > 0 {
		heading += fmt.Sprintf(", generation %d", u.Generation)
	}
	page.Line(page.Bold(paint(u.Headline())) + "   " + page.Bold(terminal.Escape(heading)))
	if reason := u.OwnReason(); reason != "" {
		page.Hanging(map[bool]string{true: "│  ", false: "   "}[len(u.WaitingOn) > 0], page.Dim, reason)
	}
	labels, width := make([]string, len(u.WaitingOn)), 0
	for depth, link := range u.WaitingOn {
		labels[depth] = strings.Repeat("   ", depth) + "└─ " + terminal.Escape(link.Object.String())
		width = max(width, utf8.RuneCountInString(labels[depth]))
	}
	for depth, link := range u.WaitingOn {
		page.Hanging(fmt.Sprintf("%-*s   ", width, labels[depth]), page.Bold, link.Reason)
	}
	if len(u.Others) > 0 {
		page.Hanging("   Also: ", page.Dim, words.Some(series.Map(u.Others, Object.String)))
	}
	if u.Note != "" {
		page.Hanging("   Note: ", page.Yellow, u.Note)
	}
	page.Hanging("   Next: ", page.Green, u.Next)
	page.Line("")
}
