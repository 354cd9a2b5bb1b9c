// Package demo plays the reference operator's faults, and their fixes, on a real API server.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

// Scenario is one fault. Nothing is injected: the operator's flag, or one typo, is all that differs between before and after.
type Scenario struct {
	Name, Story string
	// Fault is the flag that brings the fault back, if one does, and Rule the one that names it.
	Fault, Rule string

	// prepare adjusts the node, and shape the set, before either exists. Both may be nil.
	prepare func(*kubelet.Options)
	shape   func(*api.InstanceSetSpec)
	// edit, if set, changes the running set before the recorded operator starts.
	edit func(context.Context, *take) error
	play func(context.Context, *take) (Outcome, error)
}

// Scenarios lists them all. The first is the default.
var Scenarios = []Scenario{configRace, resize, helmUpgrade, toolsImage, earlyReady, badImage}

// Find returns the scenario of a name.
func Find(name string) (Scenario, error) {
	var names []string
	for _, scenario := range Scenarios {
		if scenario.Name == name {
			return scenario, nil
		}
		names = append(names, scenario.Name)
	}
	return Scenario{}, fmt.Errorf("there is no scenario %q; choose one of %s", name, strings.Join(names, ", "))
}

// Params are a scenario's settings. Start from DefaultParams.
type Params struct {
	Replicas int32
	// Action is the least time that an agent takes to reconfigure.
	Action time.Duration
	// Timeout is when to give up on a rollout that the fault may keep from finishing.
	Timeout time.Duration
	// Rollouts and Rival are for config-race. Rival is how often the kubelet writes each Pod's status; 0 is never.
	Rollouts int
	Rival    time.Duration
	// Redis runs real servers in place of config files.
	Redis bool
	// Progress is told of each step.
	Progress io.Writer

	// dir holds the databases' files in place of the temporary folder.
	dir string
}

// DefaultParams returns the settings of rtrace demo, but for Redis and Progress.
func DefaultParams() Params {
	return Params{Replicas: 3, Action: 50 * time.Millisecond, Timeout: 4 * time.Second, Rollouts: 6, Rival: 45 * time.Millisecond, Progress: io.Discard}
}

func (p Params) validate() error {
	switch {
	case p.Replicas < 1 || p.Replicas > 64:
		return fmt.Errorf("--replicas must be from 1 to 64, not %d", p.Replicas)
	case p.Rollouts < 1:
		return fmt.Errorf("--rollouts must be at least 1, not %d", p.Rollouts)
	case p.Action < 0 || p.Action > 5*time.Second:
		return fmt.Errorf("--action must be from 0 to 5s, not %s", p.Action)
	case p.Rival < 0:
		return fmt.Errorf("--rival must be positive, or 0 for none, not %s", p.Rival)
	case p.Timeout <= 0:
		return fmt.Errorf("--timeout must be positive, not %s", p.Timeout)
	}
	return nil
}

// Describe states the settings that the scenario uses, with their flags.
func (s Scenario) Describe(p Params) string {
	databases := "config files, as redis-server is not on PATH"
	if p.Redis {
		databases = "real Redis servers"
	}
	text := fmt.Sprintf("The databases are %s. --replicas %d", databases, p.Replicas)
	if s.Name == configRace.Name {
		text += fmt.Sprintf(" --action %s --rival %s --rollouts %d --timeout %s", p.Action, p.Rival, p.Rollouts, p.Timeout)
	}
	return text
}

// Outcome is what the database's user saw.
type Outcome struct {
	Summary string
	// Suffered is true where the fault showed.
	Suffered bool
}

// take is one playing of a scenario.
type take struct {
	*Stage
	Params
	set    *api.InstanceSet
	faulty bool
	// recorded is the operator on trial. stagehand is a correct one, for work that is no part of the scenario.
	recorded, stagehand starter
	stop                func() error
}

type starter func() (stop func() error, err error)

// Play plays the scenario once, with its fault or without, in a namespace that has not had one
// before. cfg is an administrator's, for a cluster that has manifests.CRDs. The set is created by an
// operator of Play's own, so the given one does, and records, only the scenario's work. It is
// started again after a rollout that timed out.
func (s Scenario) Play(ctx context.Context, cfg *rest.Config, namespace string, faulty bool, params Params, operator Operator) (outcome Outcome, err error) {
	dir, err := os.MkdirTemp(params.dir, "rtrace-node-")
	if err != nil {
		return outcome, err
	}
	defer os.RemoveAll(dir)
	node := kubelet.Options{Namespace: namespace, Dir: dir, Redis: params.Redis, Roles: true, ActionTime: params.Action}
	if s.prepare != nil {
		s.prepare(&node)
	}
	stage, err := NewStage(ctx, cfg, node)
	if err != nil {
		return outcome, err
	}
	defer stage.Kubelet.Stop()

	flags := []string{"--namespace=" + namespace, "--tools-image=" + ToolsImage}
	t := &take{Stage: stage, Params: params, faulty: faulty, set: stage.NewSet(SetName, params.Replicas)}
	t.stagehand = func() (func() error, error) { return InProcess(cfg)(flags) }
	t.recorded = func() (func() error, error) {
		if faulty && s.Fault != "" {
			return operator(append(slices.Clone(flags), s.Fault))
		}
		return operator(slices.Clone(flags))
	}
	defer func() { err = errors.Join(err, t.handTo(nil)) }()

	if s.shape != nil {
		s.shape(&t.set.Spec)
	}
	if err := t.createSet(ctx); err != nil {
		return outcome, fmt.Errorf("setting up: %w", err)
	}
	if s.edit != nil {
		if err := errors.Join(t.handTo(nil), s.edit(ctx, t)); err != nil {
			return outcome, err
		}
	}
	if err := t.handTo(t.recorded); err != nil {
		return outcome, err
	}
	return s.play(ctx, t)
}

// handTo stops the operator that runs, and starts next unless that is nil.
func (t *take) handTo(next starter) (err error) {
	if t.stop != nil {
		err, t.stop = t.stop(), nil
	}
	if err != nil || next == nil {
		return err
	}
	stop, err := next()
	if err != nil {
		return fmt.Errorf("starting the operator: %w", err)
	}
	t.stop = stop
	return nil
}

func (t *take) createSet(ctx context.Context) error {
	if err := errors.Join(t.Client.Create(ctx, t.set), t.handTo(t.stagehand)); err != nil {
		return err
	}
	return t.AwaitReady(ctx, t.set)
}

// inTime reports whether a wait ends within Timeout.
func (t *take) inTime(ctx context.Context, await func(context.Context) error) (bool, error) {
	limited, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	err := await(limited)
	if err != nil && limited.Err() != nil {
		return false, ctx.Err()
	}
	return true, err
}

// calls counts the agents' calls of one action.
func (t *take) calls(action string) int {
	return len(slices.DeleteFunc(t.Kubelet.Calls(), func(call kubelet.Call) bool { return call.Action != action }))
}

// podsWithHash counts the Pods that have recorded the set's current config.
func (t *take) podsWithHash(ctx context.Context) (int32, error) {
	pods, err := t.Pods(ctx, SetName)
	if err := errors.Join(err, t.Client.Get(ctx, client.ObjectKeyFromObject(t.set), t.set)); err != nil {
		return 0, err
	}
	var count int32
	for _, pod := range pods {
		if strings.Contains(pod.Annotations[api.ConfigHashAnnotation], t.set.Spec.Configs[0].Hash) {
			count++
		}
	}
	return count, nil
}
