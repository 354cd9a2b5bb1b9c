package dashboards

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/compare"
	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

// DefaultJaeger is where a Jaeger UI on the reader's own machine listens.
const DefaultJaeger = "http://localhost:16686"

// What a page shows at most.
const (
	maxRollouts = 50
	maxFindings = 50
	maxEvidence = 4
	maxKinds    = 20
	maxSpanRows = 200
)

// Run is a recording and what the rules made of it.
type Run struct {
	// Name says where the recording came from.
	Name      string
	Recording *model.Recording
	Diagnosis diagnose.Report
}

// Options are a page's settings. The zero value works.
type Options struct {
	Title string
	// Jaeger is the UI that spans link to, DefaultJaeger if empty. Its credentials and query are left out.
	Jaeger string
}

// WriteReport writes the page about one recording.
func WriteReport(w io.Writer, run Run, opts Options) error {
	p := page{Title: cmp.Or(opts.Title, run.Name), Runs: []runView{newRunView("", run)}}
	kinds, spans := compare.Describe(run.Recording)
	for _, kind := range kinds {
		p.Kinds = append(p.Kinds, group{Name: kind.Name, Sides: []side{{Sample: kind}}})
	}
	for _, span := range spans {
		p.Spans = append(p.Spans, group{Name: span.Name, Sides: []side{{Sample: span}}})
	}
	return p.write(w, opts)
}

// WriteComparison writes the page about a change.
func WriteComparison(w io.Writer, before, after Run, opts Options) error {
	result := compare.Recordings(before.Recording, after.Recording)
	groups := func(rows []compare.Row) (groups []group) {
		for _, row := range rows {
			groups = append(groups, group{row.Name, &row, []side{{"before", row.Before}, {"after", row.After}}})
		}
		return groups
	}
	return page{
		Title:    cmp.Or(opts.Title, before.Name+" → "+after.Name),
		Runs:     []runView{newRunView("before", before), newRunView("after", after)},
		Kinds:    groups(result.Kinds),
		Spans:    groups(result.Spans),
		Warnings: result.Warnings,
	}.write(w, opts)
}

// page is what the template shows.
type page struct {
	Title        string
	Runs         []runView
	Kinds, Spans []group
	Warnings     []string

	Jaeger     string
	Style      template.CSS
	Script     template.JS
	ScriptHash string
}

// HasRollouts reports whether any run has an unfinished one.
func (p page) HasRollouts() bool {
	return slices.ContainsFunc(p.Runs, func(r runView) bool { return len(r.Rollouts) > 0 })
}

// group is a kind of convergence or a span name, in each recording.
type group struct {
	Name string
	// Row is nil on a page about one recording.
	Row   *compare.Row
	Sides []side
}

type side struct {
	Label string
	compare.Sample
}

type runView struct {
	Run
	Label     string
	Rollouts  []diagnose.Unfinished
	Findings  []findingView
	Timelines *timelines
}

type findingView struct {
	diagnose.Finding
	Spans []evidenceView
}

type evidenceView struct {
	rule.Evidence
	// Place is nil where no timeline shows the span.
	Place *place
}

func newRunView(label string, run Run) runView {
	findings := series.First(run.Diagnosis.Findings, maxFindings)
	view := runView{Run: run, Label: label, Timelines: newTimelines(run.Recording, findings)}
	view.Rollouts = series.First(run.Diagnosis.Unfinished, maxRollouts)
	for _, finding := range findings {
		shown := findingView{Finding: finding}
		for _, evidence := range series.First(finding.Evidence, maxEvidence) {
			shown.Spans = append(shown.Spans, evidenceView{evidence, view.Timelines.places[evidence.SpanID]})
		}
		view.Findings = append(view.Findings, shown)
	}
	return view
}

// Services names the operators in the recording.
func (r runView) Services() string {
	var names []string
	for _, process := range r.Recording.Processes {
		names = append(names, process.Service)
	}
	slices.Sort(names)
	return clip(strings.Join(slices.Compact(names), ", "))
}

var (
	//go:embed html/page.html
	markup string
	//go:embed html/style.css
	style string
	//go:embed html/timeline.js
	script string
)

func (p page) write(w io.Writer, opts Options) error {
	jaeger, err := url.Parse(cmp.Or(opts.Jaeger, DefaultJaeger))
	if err != nil || jaeger.Host == "" || jaeger.Scheme != "http" && jaeger.Scheme != "https" {
		return errors.New("the Jaeger UI's address must be a URL such as " + DefaultJaeger)
	}
	p.Jaeger = (&url.URL{Scheme: jaeger.Scheme, Host: jaeger.Host, Path: strings.TrimSuffix(jaeger.Path, "/")}).String()
	p.Kinds = p.first(p.Kinds, maxKinds, "kinds of convergence")
	p.Spans = p.first(p.Spans, maxSpanRows, "span names")

	// The page's policy lets this script run and nothing else load, should escaping ever fail.
	hash := sha256.Sum256([]byte(script))
	p.Style, p.Script, p.ScriptHash = template.CSS(style), template.JS(script), base64.StdEncoding.EncodeToString(hash[:])

	out := bufio.NewWriter(w)
	layout := template.Must(template.New("page").Funcs(template.FuncMap{
		"count":    words.Count[int],
		"duration": words.Duration,
	}).Parse(markup))
	if err := layout.Execute(out, p); err != nil {
		return err
	}
	return out.Flush()
}

func (p *page) first(groups []group, limit int, what string) []group {
	if len(groups) <= limit {
		return groups
	}
	p.Warnings = append(p.Warnings, "This page leaves out the "+what+" that were least busy; 'rtrace compare' lists them all.")
	return groups[:limit]
}
