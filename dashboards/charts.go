package dashboards

import (
	"math"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/compare"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
)

// Positions and widths in this file are percentages.

// figureRow is one figure in each recording.
type figureRow struct {
	Label  string
	Values []string
}

// Figures gives the table of a kind of convergence.
func (g group) Figures() (rows []figureRow) {
	for i, s := range g.Sides {
		for j, figure := range s.Figures() {
			if i == 0 {
				rows = append(rows, figureRow{Label: figure.Label})
			}
			rows[j].Values = append(rows[j].Values, figure.Value)
		}
	}
	return rows
}

// bar is the mean convergence of one recording, cut into its parts.
type bar struct {
	Label    string
	Mean     compare.Estimate
	Width    float64
	Segments []segment
}

type segment struct {
	compare.Part
	Share float64
}

// Bars draws every recording to one scale.
func (g group) Bars() (bars []bar) {
	longest := time.Duration(1)
	for _, s := range g.Sides {
		if s.Time.N == 0 {
			continue
		}
		mean := s.Time.Total / time.Duration(s.Time.N)
		b := bar{Label: s.Label, Mean: compare.Estimate{Value: mean, LongerThan: s.Time.Unfinished > 0}}
		for _, part := range s.Split.Parts() {
			b.Segments = append(b.Segments, segment{part, percent(float64(part.Time), float64(max(mean, 1)))})
		}
		bars, longest = append(bars, b), max(longest, mean)
	}
	for i := range bars {
		bars[i].Width = percent(float64(bars[i].Mean.Value), float64(longest))
	}
	return bars
}

// distribution shows convergence times on a logarithmic axis, since before and after often lie
// orders of magnitude apart.
type distribution struct {
	Ticks  []tick
	Strips []strip
}

type tick struct {
	At    float64
	Label string
}

type strip struct {
	side
	Dots []dot
	// Median, Low and Width place the median and its interval.
	Median, Low, Width float64
}

type dot struct {
	compare.Estimate
	X, Y float64
}

const maxDots = 200

// Distribution gives each convergence a dot, or each of evenly spaced quantiles where there are many.
func (g group) Distribution() (d distribution) {
	sides := slices.DeleteFunc(slices.Clone(g.Sides), func(s side) bool { return s.Time.N == 0 })
	log := func(t time.Duration) float64 { return math.Log10(float64(max(t, time.Microsecond))) }
	from, to := math.Inf(1), math.Inf(-1)
	for _, s := range sides {
		times := s.Time.Times()
		from, to = min(from, log(times[0].Value)-0.25), max(to, log(times[len(times)-1].Value)+0.25)
	}
	x := func(t time.Duration) float64 { return percent(log(t)-from, to-from) }

	steps := []float64{1, 2, 5}
	if to-from > 3 {
		steps = steps[:1]
	}
	for power := math.Floor(from); power < to; power++ {
		for _, step := range steps {
			if t := time.Duration(step * math.Pow(10, power)); t >= time.Microsecond && x(t) > 2 && x(t) < 98 {
				d.Ticks = append(d.Ticks, tick{x(t), words.Duration(t)})
			}
		}
	}
	for _, s := range sides {
		st, times := strip{side: s, Median: x(s.Time.Median.Value)}, s.Time.Times()
		if interval := s.Time.Interval; interval != nil {
			st.Low = x(interval.Low.Value)
			st.Width = x(interval.High.Value) - st.Low
			if interval.High.LongerThan {
				st.Width = 100 - st.Low
			}
		}
		n := min(len(times), maxDots)
		for i := range n {
			t := times[i*(len(times)-1)/max(n-1, 1)]
			// Steps of the golden ratio keep neighbours apart, and the page the same from run to run.
			_, spread := math.Modf(0.5 + float64(i)*math.Phi)
			st.Dots = append(st.Dots, dot{t, x(t.Value), math.Round(15 + 70*spread)})
		}
		d.Strips = append(d.Strips, st)
	}
	return d
}

func percent(part, whole float64) float64 { return math.Round(10000*part/whole) / 100 }
