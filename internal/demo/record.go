package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
	"github.com/reconciletrace/reconciletrace/model"
	"github.com/reconciletrace/reconciletrace/reconcilers/manifests"
)

// servicePrefix starts the service name in the demo's recordings.
const servicePrefix = "rtrace-demo-"

// Side is a scenario played with its fault, or without.
type Side struct {
	// Name is "before" or "after", and File its recording.
	Name, File string
	Outcome    Outcome
}

// Record plays the scenario before and after its fix, each on a cluster of its own so that both
// have the same names, and writes the recordings to dir.
func (s Scenario) Record(ctx context.Context, params Params, dir string) ([2]Side, error) {
	sides := [2]Side{{Name: "before"}, {Name: "after"}}
	if err := params.validate(); err != nil {
		return sides, err
	}
	for i, side := range sides {
		sides[i].File = filepath.Join(dir, side.Name+".jsonl")
		if !replaceable(ctx, sides[i].File) {
			return sides, fmt.Errorf("%s was not written by the demo and would be lost; choose another folder with --out", sides[i].File)
		}
	}
	if _, err := localcluster.Binaries(ctx, params.Progress); err != nil {
		return sides, err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return sides, fmt.Errorf("--out: %w", err)
	}
	for _, side := range sides { // The exporter would append.
		if err := os.Remove(side.File); err != nil && !errors.Is(err, os.ErrNotExist) {
			return sides, err
		}
	}
	for i := range sides {
		if err := s.recordSide(ctx, params, &sides[i], i == 0); err != nil {
			return sides, fmt.Errorf("%s, %s the fix: %w", s.Name, sides[i].Name, err)
		}
	}
	return sides, nil
}

func (s Scenario) recordSide(ctx context.Context, params Params, side *Side, faulty bool) (err error) {
	how := "the operator's defaults"
	if faulty && s.Fault != "" {
		how = s.Fault
	}
	fmt.Fprintf(params.Progress, "Recording %s, with %s, on a private API server\n", side.File, how)
	cluster, err := localcluster.Start(ctx, localcluster.Options{CRDs: manifests.CRDs()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	params.dir = cluster.Dir
	defer ownTracingSettings(servicePrefix + side.Name)()
	side.Outcome, err = s.Play(ctx, cluster.Config, "default", faulty, params, InProcess(cluster.Config, "--tracing-file="+side.File))
	return err
}

// replaceable reports whether file holds nothing but what an earlier demo wrote.
func replaceable(ctx context.Context, file string) bool {
	if info, err := os.Stat(file); err != nil || info.Size() == 0 {
		return true
	}
	recording, err := collector.Load(ctx, []string{file}, collector.Options{})
	return err == nil && len(recording.Processes) > 0 && !slices.ContainsFunc(recording.Processes, func(p *model.Process) bool {
		return !strings.HasPrefix(p.Service, servicePrefix)
	})
}

// ownTracingSettings hides the user's OTEL_* variables, which could sample the recording or turn it off.
func ownTracingSettings(service string) (restore func()) {
	const serviceName = "OTEL_SERVICE_NAME"
	hidden := map[string]string{}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") {
			hidden[name] = value
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv(serviceName, service)
	return func() {
		_ = os.Unsetenv(serviceName)
		for name, value := range hidden {
			_ = os.Setenv(name, value)
		}
	}
}
