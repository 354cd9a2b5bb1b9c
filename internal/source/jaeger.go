package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// How many traces one search asks for: at first, and at the least where they are large.
const pageTraces, fewestTraces = 1000, 2

// search fetches a window from Jaeger. Its API has no paging, so a window that fills a page is
// split until none does.
type search struct {
	query
	api      *api
	worker   worker
	progress func(spans int, done bool)
	limit    int
	// shrunk is true once an answer was too large.
	shrunk bool
	// seen spares the Handler the traces that come in several windows.
	seen map[Key]struct{}
	// page holds the latest answer's traces, each with its first start since from.
	page map[trace.TraceID]int64
	from int64
}

func (r *reader) jaeger(ctx context.Context, source string) error {
	q, err := parseQuery(source, r.Options, time.Now())
	if err != nil {
		return err
	}
	api, err := newAPI(q.base, r.Options)
	if err != nil {
		return err
	}
	defer api.client.CloseIdleConnections()
	s := &search{query: q, api: api, limit: pageTraces, progress: r.Progress, seen: map[Key]struct{}{}}
	s.worker.handle = func(span *Span) error {
		if first, ok := s.page[span.TraceID]; !ok || first < s.from || span.Start >= s.from && span.Start < first {
			s.page[span.TraceID] = span.Start
		}
		key := Key{span.TraceID, span.ID}
		if _, again := s.seen[key]; again {
			return nil
		}
		s.seen[key] = struct{}{}
		return r.workers[0].handle(span)
	}
	whyNone, err := s.run(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", JaegerUI(source), err)
	}
	r.Progress(len(s.seen), true)
	if r.spans += len(s.seen); len(s.seen) == 0 {
		r.empty = append(r.empty, fmt.Sprintf("no spans in %s: %s", JaegerUI(source), whyNone))
	}
	return nil
}

func (s *search) run(ctx context.Context) (whyNone string, err error) {
	services, err := s.services(ctx)
	switch {
	case err != nil:
		return "", err
	case s.traceID != "":
		return "it has no trace " + s.traceID, s.fetch(ctx, "traces/"+s.traceID, nil)
	case len(services) == 0:
		return "nothing has been exported to it", nil
	case s.service == "" && len(services) == 1:
		s.service = services[0]
	case s.service == "":
		return "", fmt.Errorf("choose one of its services with --service: %q", services)
	}
	if err := s.window(ctx, s.since, s.until); err != nil {
		return "", err
	}
	if !slices.Contains(services, s.service) {
		return fmt.Sprintf("it has no service %q, only %q", s.service, services), nil
	}
	return fmt.Sprintf("service %q has none from %s to %s; look further back with --since", s.service, stamp(s.since), stamp(s.until)), nil
}

// services lists all but Jaeger's own. It also shows that the URL is a Jaeger's, which a search
// cannot: that answers 404 for no match.
func (s *search) services(ctx context.Context) ([]string, error) {
	body, err := s.api.get(ctx, "services", nil)
	if err != nil && !errors.Is(err, errNotFound) {
		return nil, err
	}
	var answer struct{ Services []string }
	if err == nil {
		defer body.Close()
		err = json.NewDecoder(io.LimitReader(body, maxEntry)).Decode(&answer)
	}
	if err != nil {
		return nil, errors.New("it does not answer as Jaeger's /api/v3/services does; give the address of Jaeger's UI, usually on port 16686")
	}
	slices.Sort(answer.Services)
	return slices.DeleteFunc(answer.Services, func(name string) bool {
		return name != s.service && (name == "jaeger" || name == "jaeger-query" || name == "jaeger-all-in-one")
	}), nil
}

// window fetches the traces from one time to another.
func (s *search) window(ctx context.Context, from, to time.Time) error {
	known := len(s.seen)
	s.from = from.UnixNano()
	err := s.fetch(ctx, "traces", url.Values{
		"query.service_name":   {s.service},
		"query.start_time_min": {from.UTC().Format(time.RFC3339Nano)},
		"query.start_time_max": {to.UTC().Format(time.RFC3339Nano)},
		"query.num_traces":     {strconv.Itoa(s.limit)},
	})
	if errors.Is(err, errEntrySize) && s.limit > fewestTraces {
		s.limit, s.shrunk = max(s.limit/8, fewestTraces), true
		return s.window(ctx, from, to)
	}
	if err != nil || len(s.page) < s.limit {
		return err
	}
	s.progress(len(s.seen), false)

	// Most stores answer with the newest traces, so a cut just inside the oldest of them leaves a
	// later part that fits. For the others, it is a cut among the traces and not in empty time.
	starts := slices.Sorted(maps.Values(s.page))
	cut := time.Unix(0, starts[len(starts)/5])
	const shortest = time.Millisecond
	inside := cut.Sub(from) > shortest && to.Sub(cut) > shortest
	switch {
	case !s.shrunk && (!inside || len(s.seen) == known): // More than a page of traces run at once.
		s.limit *= 2
		return s.window(ctx, from, to)
	case to.Sub(from) <= shortest:
		return fmt.Errorf("the traces that run at %s are too large for one answer; export to a file instead", stamp(from))
	case !inside:
		cut = from.Add(to.Sub(from) / 2)
	}
	// The parts overlap, since stores differ on whether a window includes its ends.
	if err := s.window(ctx, cut.Add(-time.Microsecond), to); err != nil {
		return err
	}
	return s.window(ctx, from, cut.Add(time.Microsecond))
}

func (s *search) fetch(ctx context.Context, path string, params url.Values) error {
	s.page = map[trace.TraceID]int64{}
	body, err := s.api.get(ctx, path, params)
	if errors.Is(err, errNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	defer body.Close()
	held, err := decode(ctx, body, []*worker{&s.worker})
	switch {
	case err != nil:
		return err
	case held.cutShort || held.damaged.count > 0:
		return errors.New("its answer was cut short or damaged; try again")
	case held.other.count > 0:
		// Jaeger 1 streams its answer, so an error can come after the status.
		return fmt.Errorf("it answered %s", held.other.what)
	}
	return nil
}
