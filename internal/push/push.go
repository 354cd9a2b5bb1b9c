// Package push loads recorded spans into Jaeger, or any other receiver of OTLP.
package push

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/reconciletrace/reconciletrace/internal/source"
)

// A batch stays under gRPC's 4 MiB, and well under the 2,000 spans that Jaeger 1 queues.
const (
	batchBytes = 1 << 20
	batchSpans = 500
)

// Options say where spans go.
type Options struct {
	// To is the receiver's URL, and Protocol one of Protocols or empty to go by the URL.
	To, Protocol string
	// Service, where set, replaces the spans' service name.
	Service string
	// Source's Token and CAFile serve the receiver too.
	Source source.Options
	// Progress is told how many spans the receiver has taken.
	Progress func(spans int)
}

// Result is what was pushed.
type Result struct {
	Spans    int
	Services []string
	// Busiest is the trace of the convergence that did the most, and invalid where there is none.
	Busiest trace.TraceID
	Notes   []string
}

// pusher is what the reader's goroutines share.
type pusher struct {
	Options
	receiver receiver

	mu       sync.Mutex
	seen     map[source.Key]struct{}
	services map[string]bool
	sent     int
	busiest  trace.TraceID
	work     [2]int64
}

// Run sends each distinct span of the sources.
func Run(ctx context.Context, sources []string, opts Options) (Result, error) {
	to, err := dial(ctx, opts)
	if err != nil {
		return Result{}, err
	}
	defer to.close()
	p := &pusher{Options: opts, receiver: to, seen: map[source.Key]struct{}{}, services: map[string]bool{}}
	var batches []*batch
	var refused error
	notes, err := source.Read(ctx, sources, opts.Source, func() source.Handler {
		b := &batch{}
		batches = append(batches, b)
		return func(s *source.Span) error {
			if !p.admit(s) {
				return nil
			}
			if b.add(s, opts.Service); b.spans < batchSpans && b.bytes < batchBytes {
				return nil
			}
			err := p.send(ctx, b)
			p.mu.Lock()
			defer p.mu.Unlock()
			refused = cmp.Or(refused, err)
			return err
		}
	})
	// A receiver's refusal is told without the line that was being read.
	err = cmp.Or(refused, err)
	for _, b := range batches {
		if err == nil && b.spans > 0 {
			err = p.send(ctx, b)
		}
	}
	if err != nil && p.sent > 0 {
		err = fmt.Errorf("after %d spans were pushed: %w", p.sent, err)
	}
	return Result{p.sent, slices.Sorted(maps.Keys(p.services)), p.busiest, notes}, err
}

// admit reports whether s is new.
func (p *pusher) admit(s *source.Span) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := source.Key{TraceID: s.TraceID, ID: s.ID}
	if _, again := p.seen[key]; again {
		return false
	}
	p.seen[key] = struct{}{}
	if work := workOf(s); slices.Compare(work[:], p.work[:]) > 0 {
		p.busiest, p.work = s.TraceID, work
	}
	return true
}

// workOf ranks a convergence by its actions, then its writes. Any other span has neither.
func workOf(s *source.Span) (work [2]int64) {
	for i, key := range []string{"rtrace.actions", "rtrace.writes"} {
		if text := source.Find(s.Attributes, key); text != nil {
			work[i], _ = strconv.ParseInt(string(text), 10, 64)
		}
	}
	return work
}

func (p *pusher) send(ctx context.Context, b *batch) error {
	defer func() { *b = batch{} }()
	if err := p.receiver.send(ctx, b.resources); err != nil {
		return fmt.Errorf("cannot push to %s: %w", p.receiver.address, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range b.resources {
		p.services[serviceOf(r)] = true
	}
	if p.sent += b.spans; p.Progress != nil {
		p.Progress(p.sent)
	}
	return nil
}

// batch is one request's spans.
type batch struct {
	resources    []*tracepb.ResourceSpans
	spans, bytes int
	// origin is the last span's resource and scope as text; next is the buffer for the next one's.
	origin, next []byte
}

func (b *batch) add(s *source.Span, service string) {
	b.next = append(append(append(b.next[:0], s.ScopeName...), 0), s.ScopeVersion...)
	for _, a := range s.Resource {
		b.next = append(append(append(append(b.next, 0), a.Key...), 0), a.Value...)
	}
	if string(b.next) != string(b.origin) {
		b.origin, b.next = b.next, b.origin
		resource := resourceOf(s, service)
		b.resources, b.bytes = append(b.resources, resource), b.bytes+proto.Size(resource)
	}
	scope, span := b.resources[len(b.resources)-1].ScopeSpans[0], protoOf(s)
	scope.Spans = append(scope.Spans, span)
	b.spans, b.bytes = b.spans+1, b.bytes+proto.Size(span)
}
