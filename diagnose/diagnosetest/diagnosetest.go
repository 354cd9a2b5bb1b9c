package diagnosetest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/middleware"
)

// T is the part of testing.TB that is needed, which Ginkgo's GinkgoT() has too.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
}

// Options are for the suites that need some. The zero value fails on every finding.
type Options struct {
	// Ignore lists rules whose findings do not fail the test.
	Ignore []string
	// Extra are rules of your own, which run beside the built-in ones.
	Extra []rule.Rule
	// Middleware is what the operator runs with, such as PatchMetadata. Where its File is set, the
	// recording is written there and kept; otherwise it is kept only if the check fails.
	Middleware middleware.Options
}

// NewManager is ctrl.NewManager with tracing on. When t ends, it stops the manager if that still
// runs, diagnoses the recording, and fails t on any finding.
func NewManager(t T, cfg *rest.Config, options manager.Options, opts Options) (manager.Manager, error) {
	t.Helper()
	filters := diagnose.Options{Ignore: opts.Ignore, Extra: opts.Extra}
	if err := filters.Validate(); err != nil {
		return nil, fmt.Errorf("diagnosetest.Options: %w", err)
	}
	discard := func() {}
	if opts.Middleware.File == "" {
		dir, err := os.MkdirTemp("", "rtrace-")
		if err != nil {
			return nil, err
		}
		opts.Middleware.File, discard = filepath.Join(dir, "recording.jsonl"), func() { _ = os.RemoveAll(dir) }
	}
	traced, err := middleware.NewManager(cfg, options, opts.Middleware)
	if err != nil {
		discard()
		return nil, err
	}
	mgr := &stoppable{Manager: traced}
	mgr.stopping, mgr.stop = context.WithCancel(context.Background())
	t.Cleanup(func() {
		t.Helper()
		mgr.stopAndWait()
		if Check(t, opts.Middleware.File, filters) {
			discard()
		}
	})
	return mgr, nil
}

// Check diagnoses a recording, and fails t on any finding or if it holds nothing to check. A rollout that is
// merely stuck counts only where opts.Rules names its rule. source is a file, a folder or a URL.
// It reports whether the check passed.
func Check(t T, source string, opts diagnose.Options) bool {
	t.Helper()
	if err := opts.Validate(); err != nil {
		t.Errorf("diagnosetest: %v", err)
		return false
	}
	// A suite makes broken objects on purpose, and has no controllers to make the sound ones ready.
	for _, r := range diagnose.Rules() {
		if r.Fallback && !slices.Contains(opts.Rules, r.ID) {
			opts.Ignore = append(slices.Clip(opts.Ignore), r.ID)
		}
	}
	opts.All = true
	recording, err := collector.Load(context.Background(), []string{source}, collector.Options{})
	if err != nil {
		t.Errorf("diagnosetest: nothing was checked (did the manager start, and reconcile anything?): %v", err)
		return false
	}
	report := diagnose.Run(recording, opts)
	if len(report.Findings) == 0 && !report.Empty() {
		return true
	}
	var text strings.Builder
	_ = report.WriteText(&text) // A Builder takes everything.
	t.Errorf("diagnosetest:\n%sThe recording is %s; see 'rtrace explain'.", text.String(), source)
	return false
}

// stoppable lets a cleanup wait for Start to return, which is when the spans are flushed.
type stoppable struct {
	manager.Manager
	stopping context.Context
	stop     context.CancelFunc
	// running is read-locked during Start.
	running sync.RWMutex
}

func (m *stoppable) Start(ctx context.Context) error {
	m.running.RLock()
	defer m.running.RUnlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.stopping, cancel)()
	return m.Manager.Start(ctx)
}

func (m *stoppable) stopAndWait() {
	m.stop()
	m.running.Lock()
	defer m.running.Unlock()
}

// Unwrap lets middleware.TraceRequests find the traced manager.
func (m *stoppable) Unwrap() manager.Manager { return m.Manager }
