package kubelet

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// redisSocket is relative to a member's folder, since a socket's path must be short.
const redisSocket = "redis.sock"

// redis is a redis-server, driven through redis-cli.
type redis struct {
	*process
	dir, port string
}

// HasRedis reports whether the programs that Options.Redis needs are on PATH.
func HasRedis() bool {
	_, noServer := exec.LookPath("redis-server")
	_, noClient := exec.LookPath("redis-cli")
	return noServer == nil && noClient == nil
}

func (k *Kubelet) startRedis(ctx context.Context, m *member) (r *redis, err error) {
	r = &redis{dir: m.dir}
	if r.port, err = freePort(); err != nil {
		return nil, err
	}
	r.process, err = k.startProcess(m.dir, "redis-server", configFile, "--bind", loopback, "--port", r.port,
		"--unixsocket", redisSocket, "--save", "", "--repl-diskless-sync-delay", "0", "--loglevel", "warning")
	if err != nil {
		return nil, err
	}
	if err := r.awaitInfo(ctx, "role:"); err != nil {
		r.stop()
		return nil, err
	}
	return r, nil
}

func (r *redis) do(ctx context.Context, command ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "redis-cli", append([]string{"-s", redisSocket, "-e"}, command...)...)
	cmd.Dir = r.dir
	out, err := cmd.CombinedOutput()
	answer := strings.TrimSpace(string(out))
	if err != nil {
		return "", fmt.Errorf("redis: %s (%w)", answer, err)
	}
	return answer, nil
}

func (r *redis) awaitInfo(ctx context.Context, text string) error {
	return r.await(ctx, func() bool {
		info, _ := r.do(ctx, "INFO", "replication")
		return strings.Contains(info, text)
	})
}

func (r *redis) parameter(ctx context.Context, name string) (string, error) {
	answer, err := r.do(ctx, "CONFIG", "GET", name)
	_, value, _ := strings.Cut(answer, "\n")
	return value, err
}

// follow returns once r holds the leader's data.
func (r *redis) follow(ctx context.Context, leader *redis) error {
	if _, err := r.do(ctx, "REPLICAOF", loopback, leader.port); err != nil {
		return err
	}
	return errors.Join(r.awaitInfo(ctx, "master_link_status:up"), leader.awaitInfo(ctx, "port="+r.port+",state=online"))
}

// handOver makes successor the primary without losing a write.
func (r *redis) handOver(ctx context.Context, successor *redis) error {
	if _, err := r.do(ctx, "FAILOVER", "TO", loopback, successor.port); err != nil {
		return err
	}
	return r.awaitInfo(ctx, "master_failover_state:no-failover")
}
