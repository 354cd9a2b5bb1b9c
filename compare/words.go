package compare

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/reconciletrace/reconciletrace/diagnose/words"
)

// String gives three digits and a unit, after ">" where e is only a lower bound.
func (e Estimate) String() string {
	text := words.Duration(e.Value)
	if e.LongerThan {
		return ">" + text
	}
	return text
}

// String gives "190ms to 220ms", or "-" for nil.
func (i *Interval) String() string {
	switch {
	case i == nil:
		return "-"
	case i.High.LongerThan:
		return words.Duration(i.Low.Value) + " or more"
	}
	return words.Duration(i.Low.Value) + " to " + i.High.String()
}

// String gives "-96%" or "+12%", after "≤" or "≥" where c is only a bound, or "-" for nil.
func (c *Change) String() string {
	if c == nil {
		return "-"
	}
	percent, bound := 100*(c.Ratio-1), ""
	switch {
	case c.AtMost:
		percent, bound = math.Ceil(percent), "≤"
	case c.AtLeast:
		percent, bound = math.Floor(percent), "≥"
	}
	return fmt.Sprintf("%s%+d%%", bound, int64(math.Round(percent)))
}

// Conclusion gives the verdict in words, such as "at least 25× sooner (p=0.002)".
func (r Row) Conclusion() string {
	if r.Verdict == Unknown {
		return "no verdict (" + r.Doubt + ")"
	}
	p := " (" + r.significance() + ")"
	switch {
	case r.StopsFinishing:
		return fmt.Sprintf("%d of %d no longer finish, against %d of %d", r.After.Time.Unfinished, r.After.Time.N, r.Before.Time.Unfinished, r.Before.Time.N)
	case r.Verdict == Better:
		return r.Change.factor(false) + "sooner" + p
	case r.Verdict == Worse:
		return r.Change.factor(true) + "slower" + p
	case r.P <= alpha:
		return fmt.Sprintf("within %.0f%%%s", 100*drift, p)
	}
	return "no clear change" + p
}

func (r Row) significance() string {
	if r.P < 0.001 {
		return "p<0.001"
	}
	return fmt.Sprintf("p=%.3f", r.P)
}

// factor is empty where the medians do not show the difference, as when only some rollouts changed.
func (c *Change) factor(slower bool) string {
	if c == nil || c.Ratio == 0 {
		return ""
	}
	times, atLeast, atMost := c.Ratio, c.AtLeast, c.AtMost
	if !slower {
		times, atLeast, atMost = 1/times, atMost, atLeast
	}
	switch {
	case times < 1+drift || atMost:
		return ""
	case atLeast:
		return fmt.Sprintf("at least %.1f× ", math.Floor(10*times)/10)
	}
	return fmt.Sprintf("%.1f× ", times)
}

// Figure is one labelled value.
type Figure struct{ Label, Value string }

// Figures gives the times and counts of a kind of convergence, as they are shown.
func (s Sample) Figures() []Figure {
	n := strconv.Itoa(s.Time.N)
	if s.Time.Unfinished > 0 {
		n += fmt.Sprintf(" (%d unfinished)", s.Time.Unfinished)
	}
	count := func(total int64) string {
		if total == 0 {
			return "0"
		}
		return fmt.Sprintf("%d (%.1f each)", total, float64(total)/float64(s.Time.N))
	}
	perObject := "-"
	if s.Counts.ActedOn > 0 {
		perObject = fmt.Sprintf("%.1f", float64(s.Counts.Actions)/float64(s.Counts.ActedOn))
	}
	return s.orDashes([]Figure{
		{"n", n},
		{"median", s.Time.Median.String()},
		{"95% interval", s.Time.Interval.String()},
		{"p95", s.Time.P95.String()},
		{"reconciles", count(s.Counts.Reconciles)},
		{"actions", count(s.Counts.Actions)},
		{"actions per object", perObject},
		{"writes", count(s.Counts.Writes)},
		{"conflicts", count(s.Counts.Conflicts)},
	})
}

// SpanFigures gives the times and counts of a span name, as they are shown.
func (s Sample) SpanFigures() []Figure {
	conflicts := "-"
	if s.Counts.Writes > 0 {
		conflicts = strconv.FormatInt(s.Counts.Conflicts, 10)
	}
	return s.orDashes([]Figure{
		{"n", strconv.Itoa(s.Time.N)},
		{"median", s.Time.Median.String()},
		{"95% interval", s.Time.Interval.String()},
		{"p95", s.Time.P95.String()},
		{"conflicts", conflicts},
	})
}

// orDashes keeps an empty sample from reading as one that took no time, and what is unseen from reading as none.
func (s Sample) orDashes(figures []Figure) []Figure {
	for i := 1; i < len(figures); i++ {
		if s.Time.N == 0 {
			figures[i].Value = "-"
		} else if slices.Contains(s.Unknown, figures[i].Label) {
			figures[i].Value = "unknown"
		}
	}
	return figures
}
