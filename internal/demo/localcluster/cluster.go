// Package localcluster runs a private etcd and kube-apiserver on loopback for
// the demo and the tests. It never reads a kubeconfig.
package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	apiServer = "kube-apiserver"
	etcd      = "etcd"

	// patience is long enough for a machine that is busy with other tests.
	patience = 2 * time.Minute
)

// Options configure a cluster. The zero value is usable.
type Options struct {
	// CRDs are served by the time Start returns.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// APIServerFlags are further kube-apiserver flags, named without dashes.
	APIServerFlags map[string]string
	// Webhooks are installed with a serving certificate; see Cluster.Webhooks.
	Webhooks envtest.WebhookInstallOptions
	// Progress is told when binaries have to be fetched. It may be nil.
	Progress io.Writer
}

// Cluster is a running control plane with no controllers and no nodes.
type Cluster struct {
	// Config authenticates as an administrator.
	Config *rest.Config
	// Dir is a folder that is removed with the cluster, however this process ends.
	Dir string
	// Webhooks holds the address and certificate that Options.Webhooks expect.
	Webhooks envtest.WebhookInstallOptions

	env   *envtest.Environment
	guard *guard
	// signing guards envtest's certificate authority, which is not safe for parallel tests.
	signing sync.Mutex
}

// Start starts a cluster. The context bounds the start only; the cluster runs
// until Stop is called or this process ends.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	if opts.Progress == nil {
		opts.Progress = io.Discard
	}
	binaries, err := Binaries(ctx, opts.Progress)
	if err != nil {
		return nil, err
	}
	g, err := newGuard()
	if err != nil {
		return nil, fmt.Errorf("preparing the local cluster: %w", err)
	}
	c := &Cluster{Dir: g.dir, guard: g, env: newEnvironment()}
	if err := c.configure(binaries, opts); err != nil {
		return nil, errors.Join(err, g.release())
	}

	// envtest takes no context. Killing its processes makes it return.
	keep := context.AfterFunc(ctx, func() { _ = g.release() })
	c.Config, err = c.env.Start()
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting etcd and kube-apiserver from %s "+
			"(KUBEBUILDER_ATTACH_CONTROL_PLANE_OUTPUT=true shows their logs): %w", binaries, err), c.Stop())
	}
	c.Webhooks = c.env.WebhookInstallOptions
	if len(c.Webhooks.MutatingWebhooks)+len(c.Webhooks.ValidatingWebhooks) == 0 {
		_ = c.Webhooks.Cleanup() // envtest keeps their certificate outside the guarded folder
	}
	return c, nil
}

func newEnvironment() *envtest.Environment {
	return &envtest.Environment{
		UseExistingCluster:       new(false), // overrides USE_EXISTING_CLUSTER
		ControlPlaneStartTimeout: patience,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: patience},
	}
}

func (c *Cluster) configure(binaries string, opts Options) error {
	for _, crd := range opts.CRDs {
		c.env.CRDs = append(c.env.CRDs, crd.DeepCopy()) // envtest writes to them
	}
	c.env.WebhookInstallOptions = opts.Webhooks

	store := &envtest.Etcd{DataDir: filepath.Join(c.guard.dir, "data")}
	c.env.ControlPlane.Etcd = store
	server := c.env.ControlPlane.GetAPIServer()
	server.CertDir = c.guard.dir
	// Without an address to advertise, the server needs a default route.
	server.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	for name, value := range opts.APIServerFlags {
		server.Configure().Set(name, value)
	}

	var err error
	if store.Path, err = c.guard.wrap(filepath.Join(binaries, etcd)); err != nil {
		return err
	}
	server.Path, err = c.guard.wrap(filepath.Join(binaries, apiServer))
	return err
}

// Stop ends the cluster's processes and removes its files.
func (c *Cluster) Stop() error {
	// The data is thrown away, so nothing is gained by waiting for watches to drain.
	c.guard.kill(apiServer)
	c.guard.kill(etcd)
	return errors.Join(unlessGone(c.env.Stop()), c.guard.release())
}

// RestartAPIServer kills the API server and starts it again at the same
// address, with the same data and credentials.
func (c *Cluster) RestartAPIServer() error {
	server := c.env.ControlPlane.GetAPIServer()
	c.guard.kill(apiServer)
	if err := unlessGone(server.Stop()); err != nil {
		return err
	}
	return server.Start()
}

func unlessGone(err error) error {
	if errors.Is(err, os.ErrProcessDone) {
		return nil
	}
	return err
}

// User returns credentials that may do only what RBAC grants the name or groups.
func (c *Cluster) User(name string, groups ...string) (*rest.Config, error) {
	c.signing.Lock()
	defer c.signing.Unlock()
	user, err := c.env.AddUser(envtest.User{Name: name, Groups: groups}, &rest.Config{QPS: c.Config.QPS, Burst: c.Config.Burst})
	if err != nil {
		return nil, fmt.Errorf("adding user %q: %w", name, err)
	}
	return user.Config(), nil
}

// WriteKubeconfig saves Cluster.Config, or the result of User, for another process.
func WriteKubeconfig(cfg *rest.Config, path string) error {
	const name = "local"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: cfg.Host, CertificateAuthorityData: cfg.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: cfg.CertData, ClientKeyData: cfg.KeyData, Token: cfg.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
