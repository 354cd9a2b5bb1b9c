// Package kubelet stands in for a node in one namespace of the local cluster. It runs a database and
// an agent for each of the reference operator's Pods, writes their status, and binds their volumes.
// It pulls no image, and knows nothing of the operator's timing.
package kubelet

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/reconcilers/agent"
)

const loopback = "127.0.0.1"

// Options configure a kubelet.
type Options struct {
	Namespace string
	// Dir is where the databases keep their files.
	Dir string
	// Redis runs a redis-server for each Pod. Otherwise an agent only writes a config file.
	Redis bool
	// Proxy puts twemproxy in front of each set's leader. It needs Redis and Roles.
	Proxy bool
	// Roles makes one Pod of each set its leader, and labels every Pod with its role.
	Roles bool
	// ActionTime is the least time that a reconfigure call takes.
	ActionTime time.Duration
	// MissingImage is one that no registry has.
	MissingImage string
	// WrapAgent, if set, stands between the operator and the agents.
	WrapAgent func(http.Handler) http.Handler
}

// Kubelet is a running stand-in.
type Kubelet struct {
	opts   Options
	client client.Client
	live   client.Reader
	agents net.Listener
	// life ends every process and goroutine.
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	members map[string]*member // by Pod name
	leaders map[string]*member // by set name
	proxies map[string]*proxy  // by set name
	calls   []Call
}

// Start starts a kubelet, which runs until Stop.
func Start(cfg *rest.Config, opts Options) (*Kubelet, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.UserAgent = "kubelet" // and so the field manager
	mgr, err := ctrl.NewManager(cfg, ctrl.Options{
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{opts.Namespace: {}}},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return nil, err
	}
	k := &Kubelet{
		opts: opts, client: mgr.GetClient(), live: mgr.GetAPIReader(),
		members: map[string]*member{}, leaders: map[string]*member{}, proxies: map[string]*proxy{},
	}
	if err := errors.Join(
		ctrl.NewControllerManagedBy(mgr).Named("kubelet").For(&corev1.Pod{}).Complete(reconcile.Func(k.syncPod)),
		ctrl.NewControllerManagedBy(mgr).Named("volumes").For(&corev1.PersistentVolumeClaim{}).Complete(reconcile.Func(k.syncClaim)),
	); err != nil {
		return nil, err
	}
	if k.agents, err = listen(); err != nil {
		return nil, err
	}
	server := &http.Server{Handler: agent.Handler(k.serveAgent), ReadHeaderTimeout: time.Minute}
	if opts.WrapAgent != nil {
		server.Handler = opts.WrapAgent(server.Handler)
	}

	k.life, k.stop = context.WithCancel(context.Background())
	k.running.Go(func() { _ = server.Serve(k.agents) })
	k.running.Go(func() {
		_ = mgr.Start(k.life) // Pods that never start are how a failure shows.
		_ = server.Close()
	})
	return k, nil
}

// Stop ends the kubelet and its processes.
func (k *Kubelet) Stop() {
	k.stop()
	k.running.Wait()
}

// AgentPort is the port that a Pod's template must give its agent. All Pods share one address.
func (k *Kubelet) AgentPort() int32 { return int32(k.agents.Addr().(*net.TCPAddr).Port) }

func listen() (net.Listener, error) { return net.Listen("tcp", net.JoinHostPort(loopback, "0")) }
