package demo

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
	"github.com/reconciletrace/reconciletrace/reconcilers"
	"github.com/reconciletrace/reconciletrace/reconcilers/agent"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

// The names that a stage's objects have.
const (
	SetName        = "db"
	DefinitionName = "redis"
	ConfigName     = "server"
	ToolsImage     = "reconciletrace/tools"
)

// patience bounds a wait for something that is sure to happen, on a machine that is very busy.
const patience = 2 * time.Minute

// Stage is a namespace with a stand-in kubelet and a definition of Redis, but no operator.
type Stage struct {
	Namespace string
	// Client reads and writes the namespace as its user would, with no cache.
	Client  client.WithWatch
	Kubelet *kubelet.Kubelet

	requests atomic.Int64
}

// NewStage prepares opts.Namespace, which it creates if need be, in a cluster that has
// manifests.CRDs. The caller stops its Kubelet.
func NewStage(ctx context.Context, cfg *rest.Config, opts kubelet.Options) (*Stage, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.UserAgent = "user"
	cfg.QPS = -1 // A rate limiter fails a request just before its deadline, with an error of its own.
	c, err := client.NewWithWatch(cfg, client.Options{Scheme: reconcilers.NewScheme()})
	if err != nil {
		return nil, err
	}
	s := &Stage{Namespace: opts.Namespace, Client: c}
	definition := &api.ComponentDefinition{ObjectMeta: s.Meta(DefinitionName), Spec: api.ComponentDefinitionSpec{
		Parameters: []api.Parameter{
			{Config: ConfigName, Name: "hz", Default: "10"},
			{Config: ConfigName, Name: "maxmemory-policy", Default: "noeviction"},
			{Config: ConfigName, Name: "databases", Default: "16", Static: true},
		},
	}}
	if opts.Roles {
		definition.Spec.Roles = []api.Role{{Name: kubelet.Follower, Voter: true}, {Name: kubelet.Leader, Voter: true}}
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: opts.Namespace}}
	if err := errors.Join(client.IgnoreAlreadyExists(c.Create(ctx, namespace)), c.Create(ctx, definition)); err != nil {
		return nil, err
	}
	s.Kubelet, err = kubelet.Start(cfg, opts)
	return s, err
}

// Meta names an object of the stage.
func (s *Stage) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
}

// NewSet returns a set that the stage's kubelet can run. It is yet to be created.
func (s *Stage) NewSet(name string, replicas int32) *api.InstanceSet {
	return &api.InstanceSet{ObjectMeta: s.Meta(name), Spec: api.InstanceSetSpec{Replicas: replicas, InstanceSpec: api.InstanceSpec{
		Definition: DefinitionName,
		Configs:    []api.Config{{ConfigVersion: api.ConfigVersion{Name: ConfigName, Hash: "initial"}}},
		Template: api.Template{Containers: []api.Container{
			{Name: "redis", Image: "redis:8"},
			{Name: "agent", Image: ToolsImage + ":1.0", Ports: []corev1.ContainerPort{{Name: agent.PortName, ContainerPort: s.Kubelet.AgentPort()}}},
		}},
	}}}
}

// Edit changes a set's spec.
func (s *Stage) Edit(ctx context.Context, set *api.InstanceSet, change func(*api.InstanceSetSpec)) error {
	patch := client.MergeFrom(set.DeepCopy())
	change(&set.Spec)
	return s.Client.Patch(ctx, set, patch)
}

// Reconfigure creates an OpsRequest.
func (s *Stage) Reconfigure(ctx context.Context, set string, parameters map[string]string) (*api.OpsRequest, error) {
	request := &api.OpsRequest{
		ObjectMeta: s.Meta(fmt.Sprintf("reconfigure-%d", s.requests.Add(1))),
		Spec:       api.OpsRequestSpec{InstanceSet: set, Config: ConfigName, Parameters: parameters},
	}
	return request, s.Client.Create(ctx, request)
}

// Await reads obj again and again until done, which may look at it, is true.
func (s *Stage) Await(ctx context.Context, obj client.Object, done func() bool) error {
	return s.poll(ctx, obj, func(exists bool) bool { return exists && done() })
}

// AwaitGone waits until obj does not exist.
func (s *Stage) AwaitGone(ctx context.Context, obj client.Object) error {
	return s.poll(ctx, obj, func(exists bool) bool { return !exists })
}

func (s *Stage) poll(ctx context.Context, obj client.Object, done func(exists bool) bool) error {
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		err := s.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		return done(err == nil), client.IgnoreNotFound(err)
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", obj.GetName(), err)
	}
	return nil
}

// AwaitReady waits until a set is Ready at its generation.
func (s *Stage) AwaitReady(ctx context.Context, set *api.InstanceSet) error {
	err := s.Await(ctx, set, func() bool {
		return set.Status.ObservedGeneration == set.Generation && meta.IsStatusConditionTrue(set.Status.Conditions, api.Ready)
	})
	if ready := meta.FindStatusCondition(set.Status.Conditions, api.Ready); err != nil && ready != nil {
		return fmt.Errorf("%w (%s: %s)", err, ready.Reason, ready.Message)
	}
	return err
}

// AwaitSucceed waits until a request has succeeded.
func (s *Stage) AwaitSucceed(ctx context.Context, request *api.OpsRequest) error {
	err := s.Await(ctx, request, func() bool { return request.Status.Phase == api.Succeed || request.Status.Phase == api.Failed })
	if err == nil && request.Status.Phase == api.Failed {
		return fmt.Errorf("%s failed: %s", request.Name, request.Status.Conditions[0].Message)
	}
	return err
}

// Pods returns a set's Pods in order of name.
func (s *Stage) Pods(ctx context.Context, set string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := s.Client.List(ctx, &pods, client.InNamespace(s.Namespace), client.MatchingLabels{api.SetLabel: set})
	return pods.Items, err
}
