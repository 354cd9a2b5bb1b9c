package compare

import (
	"encoding/json"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

func at(ms float64) collector.Time { return collector.Time(ms * float64(time.Millisecond)) }

func span(from, to float64) collector.Span { return collector.Span{Start: at(from), End: at(to)} }

// rollouts makes a convergence of each length in milliseconds. A negative one never finished.
func rollouts(lengths ...float64) *collector.Recording {
	return with(&collector.Recording{Processes: []*collector.Process{{Service: "op"}}}, "Set", schema.Converged, lengths...)
}

func with(rec *collector.Recording, kind string, ending schema.Ending, lengths ...float64) *collector.Recording {
	for _, ms := range lengths {
		c := &collector.Convergence{Span: span(0, math.Abs(ms))}
		c.Controller, c.Object.Kind, c.Ending = "set", kind, ending
		if ms < 0 {
			c.Ending = schema.Unsettled
		}
		rec.Convergences = append(rec.Convergences, c)
	}
	return rec
}

func around(ms float64, n int) []float64 {
	lengths := make([]float64, n)
	for i := range lengths {
		lengths[i] = ms * (1 + float64(i)/float64(100*n))
	}
	return lengths
}

func TestVerdicts(t *testing.T) {
	for _, tc := range []struct {
		name          string
		before, after []float64
		verdict       Verdict
		conclusion    string
		warning       string
	}{
		{"sooner", around(1000, 6), around(200, 6), Better, "5.0× sooner (p=0.002)", ""},
		{"slower", around(200, 6), around(300, 6), Worse, "1.5× slower (p=0.002)", ""},
		{"itself", around(200, 6), around(200, 6), Same, "no clear change (p=1.000)", ""},
		{"all equal", []float64{5, 5, 5, 5, 5, 5}, []float64{5, 5, 5, 5, 5, 5}, Same, "no clear change (p=1.000)", ""},
		{"drift", around(200, 500), around(216, 500), Same, "within 10% (p<0.001)", ""},
		{"slow minority", around(200, 100), append(around(200, 60), around(9000, 40)...), Worse, "slower (p<0.001)", ""},
		{"four a side", around(200, 4), around(900, 4), Worse, "4.5× slower (p=0.029)", "thin samples"},
		{"three a side", around(200, 3), around(900, 3), Unknown, "no verdict (too few)", "thin samples"},
		{"one a side", []float64{200}, []float64{900}, Unknown, "no verdict (too few)", "thin samples"},
		{"stuck before", around(-5000, 6), around(200, 6), Better, "at least 25.0× sooner (p=0.002)", "6 of 6 before"},
		{"stuck after", around(200, 6), around(-5000, 6), Worse, "at least 25.0× slower (p=0.002)", "6 of 6 after"},
		{"cut short is no gain", around(200, 6), around(-10, 6), Unknown, "no verdict (unfinished)", "never finished"},
		{"cut short is no loss", around(-10, 6), around(200, 6), Unknown, "no verdict (unfinished)", "never finished"},
		{"stuck on both sides", around(-9000, 6), around(-1000, 6), Unknown, "no verdict (unfinished)", "never finished"},
		{"nothing after", around(200, 6), nil, Unknown, "no verdict (only before)", "No kind of convergence"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			result := Recordings(rollouts(tc.before...), rollouts(tc.after...))
			if got := result.Kinds[0].Conclusion(); result.Verdict != tc.verdict || got != tc.conclusion {
				t.Errorf("got %s, %q; want %s, %q", result.Verdict, got, tc.verdict, tc.conclusion)
			}
			if warnings := strings.Join(result.Warnings, "\n"); !strings.Contains(warnings, tc.warning) || tc.warning == "" && warnings != "" {
				t.Errorf("warnings %q, want %q", warnings, tc.warning)
			}
			if _, err := json.Marshal(result); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestUnfinishedBoundsOnlyTheFiguresThatItCouldMove(t *testing.T) {
	for _, tc := range []struct {
		lengths []float64
		want    string
	}{
		{[]float64{1, 2, 3, 4, 5, 6, 7}, "4ms, 1ms to 7ms, 7ms"},
		{[]float64{1, 2, 3, 4, 5, 6, -7}, "4ms, 1ms or more, >7ms"},
		{[]float64{1, 2, 3, 4, -5, -6, -7}, "4ms, 1ms or more, >7ms"},
		{[]float64{-1, 2, 3, 4, 5, 6, 7}, ">4ms, 1ms or more, >7ms"},
		{[]float64{1, -3}, ">2ms, -, >3ms"},
	} {
		kinds, _ := Describe(rollouts(tc.lengths...))
		timing := kinds[0].Time
		if got := timing.Median.String() + ", " + timing.Interval.String() + ", " + timing.P95.String(); got != tc.want {
			t.Errorf("%v: got %q, want %q", tc.lengths, got, tc.want)
		}
	}
}

func TestGapsForbidAVerdict(t *testing.T) {
	for _, process := range []collector.Process{{Dropped: 3, Gaps: []collector.Gap{{}}}, {Gaps: []collector.Gap{{Reconciles: 3}}}} {
		after := rollouts(around(900, 10)...)
		after.Processes[0] = &process
		result := Recordings(rollouts(around(200, 10)...), after)
		if !result.Gaps || result.Verdict != Unknown || !strings.Contains(result.Warnings[0], `"after": at least 3 spans`) {
			t.Errorf("got %s, %q", result.Verdict, result.Warnings)
		}
	}
}

func TestALateStartIsNoGap(t *testing.T) {
	after := rollouts(around(900, 10)...)
	after.Processes[0] = &collector.Process{Start: 100, End: 200, Gaps: []collector.Gap{{To: 99, Reconciles: 3}}}
	if result := Recordings(rollouts(around(200, 10)...), after); result.Verdict != Worse {
		t.Errorf("got %s, %q", result.Verdict, result.Warnings)
	}
}

func TestKindsDoNotMix(t *testing.T) {
	after := rollouts(around(900, 6)...)
	with(after, "Set", schema.Idle, around(1, 1000)...)
	with(after, "Set", schema.Deleted, 3)
	with(after, "Request", schema.Converged, 1, 2)
	with(after, "Request", schema.Converged, 1).Convergences[len(after.Convergences)-1].Controller = "audit"
	result := Recordings(rollouts(around(200, 6)...), after)
	got := map[string]int{}
	for _, row := range result.Kinds {
		got[row.Name] = row.After.Time.N
	}
	want := map[string]int{"converge Set": 6, "converge Set (deletion)": 1, "converge Request by set": 2, "converge Request by audit": 1}
	if diff := cmp.Diff(want, got); diff != "" || result.Verdict != Worse {
		t.Errorf("verdict %s\n%s", result.Verdict, diff)
	}
}

// Many kinds, none changed: the gate must stay quiet about as often as it promises for one.
func TestFalseAlarmsStayRare(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	record := func() *collector.Recording {
		rec := &collector.Recording{}
		for kind := range 10 {
			for range 8 {
				with(rec, string(rune('A'+kind)), schema.Converged, 100*math.Exp(random.NormFloat64()))
			}
		}
		return rec
	}
	const trials = 200
	alarms := 0
	for range trials {
		if Recordings(record(), record()).Verdict != Same {
			alarms++
		}
	}
	if alarms > trials*alpha*1.5 {
		t.Errorf("%d of %d unchanged pairs got a verdict", alarms, trials)
	}
}

// Unfinished convergences are ties, where the exact test is easiest to get wrong.
func TestPValueMatchesCountingEveryPermutation(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		nx := 2 + random.IntN(4)
		all := make([]float64, nx+2+random.IntN(4))
		levels := 2 + random.IntN(8)
		for i := range all {
			all[i] = float64(random.IntN(levels))
		}
		wins := func(mask uint) (u float64) {
			for i, x := range all {
				for j, y := range all {
					if mask>>i&1 == 1 && mask>>j&1 == 0 && x >= y {
						u += min(1, x-y+0.5)
					}
				}
			}
			return u
		}
		var asLow, total float64
		for mask := range uint(1) << len(all) {
			if bits.OnesCount(mask) == nx {
				total++
				if wins(mask) <= wins(1<<nx-1) {
					asLow++
				}
			}
		}
		if got, want := pLess(all[:nx], all[nx:]), min(1, 2*asLow/total); math.Abs(got-want) > 1e-9 {
			t.Fatalf("%v < %v: p=%v, want %v", all[:nx], all[nx:], got, want)
		}
	}
}

func TestSplitCountsEachInstantOnce(t *testing.T) {
	ms := time.Millisecond
	rec := rollouts(-200)
	c := rec.Convergences[0]
	c.Calls = []*collector.Call{{Span: span(30, 35)}, {Span: span(60, 70)}, {Span: span(65, 75)}, {Span: span(130, 135)}}
	c.Passes = []*collector.Reconcile{
		{
			Span: span(10, 80), Reconcile: schema.Reconcile{QueueWait: 15 * ms},
			Steps: &collector.Steps{Actions: []*collector.Action{{Span: span(20, 50)}, {Span: span(40, 55)}}},
		},
		{Span: span(90, 100), Reconcile: schema.Reconcile{QueueWait: 40 * ms}},
		{Span: span(125, 140), Reconcile: schema.Reconcile{QueueWait: 5 * ms, Waited: 20 * ms, Result: schema.Failed, Next: time.Hour}},
	}
	kinds, _ := Describe(rec)
	want := Split{Action: 35 * ms, API: 20 * ms, QueueWait: 25 * ms, Backoff: 80 * ms, Other: 40 * ms}
	if diff := cmp.Diff(want, kinds[0].Split); diff != "" {
		t.Error(diff)
	}
}

func TestRecordedFromOutside(t *testing.T) {
	record := func(ms float64, outcome schema.Outcome) *collector.Recording {
		rec := rollouts(around(ms, 6)...)
		rec.Processes[0].External = true
		for _, c := range rec.Convergences {
			call := &collector.Call{Span: span(0, 10), Call: schema.Call{Verb: schema.Update, Object: schema.Object{Kind: "Pod"}, Outcome: outcome}}
			c.External, c.Calls, rec.Calls = true, []*collector.Call{call}, append(rec.Calls, call)
		}
		return rec
	}
	result := Recordings(record(900, schema.Conflict), record(100, schema.Applied))
	update := result.Spans[0]
	if result.Verdict != Better || result.Kinds[0].After.Split.API != 10*time.Millisecond ||
		update.Name != "update Pod" || update.Before.Counts.Conflicts != 6 || update.After.Counts.Conflicts != 0 ||
		!slices.ContainsFunc(result.Warnings, func(w string) bool { return strings.Contains(w, "from outside") }) {
		t.Errorf("got %+v", result)
	}
}

func TestNamesStayTextInATerminal(t *testing.T) {
	rec := with(&collector.Recording{}, "A\x1b[2J\tB\n", schema.Converged, -1)
	rec.Calls = []*collector.Call{{Call: schema.Call{Verb: schema.Get, Object: rec.Convergences[0].Object}}}
	var text strings.Builder
	if err := Recordings(rec, rec).WriteText(&text); err != nil {
		t.Fatal(err)
	}
	if got := text.String(); strings.ContainsAny(got, "\x1b\t") || !strings.Contains(got, `get A\x1b[2J\tB\n`) {
		t.Errorf("got\n%s", got)
	}
}
