package kubelet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

const proxyConfig = `pool:
  listen: %s
  redis: true
  servers:
    - %s:1
`

// proxy is twemproxy in front of a set's leader.
type proxy struct {
	*process
	address string
}

// ProxyAddress is where a set's twemproxy listens. It is empty while the set has no leader.
func (k *Kubelet) ProxyAddress(set string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if p := k.proxies[set]; p != nil {
		return p.address
	}
	return ""
}

// pointProxy restarts the proxy at its address, since twemproxy reads its servers only once.
func (k *Kubelet) pointProxy(ctx context.Context, leader *member) error {
	if !k.opts.Proxy {
		return nil
	}
	port, err1 := freePort()
	statsPort, err2 := freePort()
	p := &proxy{address: net.JoinHostPort(loopback, port)}
	if old := k.proxies[leader.set]; old != nil {
		p.address = old.address
	}
	k.stopProxy(leader.set)

	const file = "proxy.yaml"
	config := fmt.Appendf(nil, proxyConfig, p.address, net.JoinHostPort(loopback, leader.redis.port))
	err := errors.Join(err1, err2, os.WriteFile(filepath.Join(leader.dir, file), config, 0o600))
	if err != nil {
		return err
	}
	if p.process, err = k.startProcess(leader.dir, "nutcracker", "--conf-file", file, "--stats-addr", loopback, "--stats-port", statsPort); err != nil {
		return err
	}
	k.proxies[leader.set] = p
	return p.await(ctx, func() bool {
		conn, err := net.Dial("tcp", p.address)
		return err == nil && conn.Close() == nil
	})
}

func (k *Kubelet) stopProxy(set string) {
	if p := k.proxies[set]; p != nil {
		p.stop()
		delete(k.proxies, set)
	}
}
