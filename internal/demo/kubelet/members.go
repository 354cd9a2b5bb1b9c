package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/reconcilers/agent"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

// The values of a Pod's role label.
const (
	Leader   = "leader"
	Follower = "follower"
)

// member is the database of one Pod.
type member struct {
	name, set, dir string
	uid            types.UID
	parameters     map[string]string
	// redis is nil where the database is only its config file.
	redis *redis
}

// Call is an action that an agent was asked for.
type Call struct{ Action, Pod string }

// Calls returns the agents' calls so far, in order.
func (k *Kubelet) Calls() []Call {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.calls)
}

// Parameter reads a value back from a Pod's database.
func (k *Kubelet) Parameter(ctx context.Context, pod, name string) (string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch m := k.members[pod]; {
	case m == nil:
		return "", fmt.Errorf("no database runs for Pod %s", pod)
	case m.redis != nil:
		return m.redis.parameter(ctx, name)
	default:
		return m.parameters[name], nil
	}
}

func (k *Kubelet) startMember(ctx context.Context, pod *corev1.Pod) (err error) {
	m := &member{name: pod.Name, set: pod.Labels[api.SetLabel], uid: pod.UID, dir: filepath.Join(k.opts.Dir, string(pod.UID)), parameters: map[string]string{}}
	var configs corev1.ConfigMapList
	if err := k.live.List(ctx, &configs, client.InNamespace(pod.Namespace), client.MatchingLabels{api.SetLabel: m.set}); err != nil {
		return err
	}
	for _, config := range configs.Items {
		maps.Copy(m.parameters, config.Data)
	}
	if err := errors.Join(os.MkdirAll(m.dir, 0o700), m.writeConfig()); err != nil {
		return err
	}
	if k.opts.Redis {
		if m.redis, err = k.startRedis(ctx, m); err != nil {
			return err
		}
	}
	k.members[m.name] = m
	if !k.opts.Roles {
		return nil
	}
	if leader := k.leaders[m.set]; leader != nil {
		err = k.follow(ctx, m, leader)
	} else {
		err = k.promote(ctx, m)
	}
	if err != nil {
		return errors.Join(err, k.stopMember(ctx, m))
	}
	return nil
}

func (k *Kubelet) stopMember(ctx context.Context, m *member) error {
	delete(k.members, m.name)
	if m.redis != nil {
		m.redis.stop()
	}
	if k.leaders[m.set] == m {
		delete(k.leaders, m.set)
		if peers := k.peers(m); len(peers) > 0 {
			return errors.Join(k.promote(ctx, peers[0]), os.RemoveAll(m.dir))
		}
		k.stopProxy(m.set)
	}
	return os.RemoveAll(m.dir)
}

// peers returns the other members of m's set, by name.
func (k *Kubelet) peers(m *member) []*member {
	var peers []*member
	for _, name := range slices.Sorted(maps.Keys(k.members)) {
		if peer := k.members[name]; peer != m && peer.set == m.set {
			peers = append(peers, peer)
		}
	}
	return peers
}

func (k *Kubelet) promote(ctx context.Context, leader *member) error {
	k.leaders[leader.set] = leader
	if leader.redis != nil {
		if _, err := leader.redis.do(ctx, "REPLICAOF", "NO", "ONE"); err != nil {
			return err
		}
	}
	errs := []error{k.pointProxy(ctx, leader), k.label(ctx, leader, Leader)}
	for _, peer := range k.peers(leader) {
		errs = append(errs, k.follow(ctx, peer, leader))
	}
	return errors.Join(errs...)
}

func (k *Kubelet) follow(ctx context.Context, m, leader *member) error {
	if m.redis != nil {
		if err := m.redis.follow(ctx, leader.redis); err != nil {
			return err
		}
	}
	return k.label(ctx, m, Follower)
}

// label is the role probe.
func (k *Kubelet) label(ctx context.Context, m *member, role string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"labels":{%q:%q}}}`, m.uid, api.RoleLabel, role)
	return client.IgnoreNotFound(k.client.Patch(ctx, k.podNamed(m.name), client.RawPatch(types.MergePatchType, patch), client.FieldOwner("role-probe")))
}

func (k *Kubelet) serveAgent(ctx context.Context, request agent.Request) error {
	done := time.After(k.opts.ActionTime)
	// An action goes through even if the operator dies meanwhile.
	if err := k.act(k.life, request); err != nil || request.Action != agent.Reconfigure {
		return err
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
	return nil
}

func (k *Kubelet) act(ctx context.Context, request agent.Request) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, m := range k.members {
		if m.uid != request.Pod {
			continue
		}
		k.calls = append(k.calls, Call{request.Action, m.name})
		switch request.Action {
		case agent.Reconfigure:
			return m.reconfigure(ctx, request.Parameters)
		case agent.Switchover:
			return k.switchover(ctx, m)
		}
		return fmt.Errorf("unknown action %q", request.Action)
	}
	return errors.New("the Pod does not run here")
}

func (k *Kubelet) switchover(ctx context.Context, m *member) error {
	peers := k.peers(m)
	if k.leaders[m.set] != m || len(peers) == 0 {
		return nil
	}
	if m.redis != nil {
		if err := m.redis.handOver(ctx, peers[0].redis); err != nil {
			return err
		}
	}
	return k.promote(ctx, peers[0])
}

func (m *member) reconfigure(ctx context.Context, parameters map[string]string) error {
	for name, value := range parameters {
		// Redis refuses even an unchanged value for a parameter that it reads only at start.
		if m.redis != nil && m.parameters[name] != value {
			if _, err := m.redis.do(ctx, "CONFIG", "SET", name, value); err != nil {
				return err
			}
		}
		m.parameters[name] = value
	}
	return m.writeConfig()
}

const configFile = "database.conf"

// writeConfig quotes the values, so that one cannot start another line.
func (m *member) writeConfig() error {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(m.parameters)) {
		text = fmt.Appendf(text, "%s %q\n", name, m.parameters[name])
	}
	return os.WriteFile(filepath.Join(m.dir, configFile), text, 0o600)
}
