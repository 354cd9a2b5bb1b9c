package middleware

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconciletrace/reconciletrace/internal/diff"
	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/recorder"
)

// The number of objects whose versions stay pinned in one reconcile, and outside all of them.
const (
	reconcilePins = 100_000
	sharedPins    = 512
)

// instance is what the wrappers of one manager share.
type instance struct {
	// rec is nil with tracing off.
	rec     *recorder.Recorder
	history *history.History
	shared  *history.Pins
	log     logr.Logger
}

func newInstance(logger logr.Logger) *instance {
	if logger.GetSink() == nil {
		logger = log.Log
	}
	return &instance{history: new(history.History), shared: &history.Pins{Limit: sharedPins}, log: logger.WithName("reconciletrace")}
}

// record turns tracing on. ownResource is true where the provider's resource names this process.
func (in *instance) record(opts Options, differ *diff.Differ, scheme *runtime.Scheme, userAgent string, ownResource bool) {
	config := recorder.Config{
		Provider: opts.TracerProvider, Differ: differ, History: in.history, Scheme: scheme, Log: in.log,
		Manager: fieldManager(userAgent), StallAfter: opts.StallAfter, SettleAfter: opts.SettleAfter,
	}
	if !ownResource {
		config.Process = rand.Text()[:16]
	}
	in.rec = recorder.New(config)
}

// plainInstance is for the wrappers that have no manager, and no way to return an error.
func plainInstance(opts Options, scheme *runtime.Scheme) *instance {
	in := newInstance(logr.Logger{})
	differ, err := diff.New(opts.AllowValues)
	if err != nil {
		in.log.Error(err, "Ignoring AllowValues")
		differ, _ = diff.New(nil) // With no paths there is nothing to be wrong.
	}
	if opts.TracerProvider == nil {
		opts.TracerProvider = otel.GetTracerProvider()
	}
	in.record(opts, differ, scheme, "", false)
	return in
}

// fieldManager is the name that the API server gives a client that states none.
func fieldManager(userAgent string) string {
	if userAgent == "" {
		userAgent = rest.DefaultKubernetesUserAgent()
	}
	manager, _, _ := strings.Cut(userAgent, "/")
	return manager
}

// scope is where one call belongs.
type scope struct {
	ctx  context.Context
	rec  *recorder.Recorder
	pins *history.Pins
}

func (in *instance) scope(ctx context.Context) scope {
	s := scope{ctx: in.rec.Scope(ctx), rec: in.rec}
	if pass := recorder.PassFrom(s.ctx); pass != nil {
		s.rec = pass.Recorder()
	}
	if s.pins = history.PinsFrom(s.ctx); s.pins == nil {
		s.pins = in.shared
	}
	return s
}
