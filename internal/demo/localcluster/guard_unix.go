//go:build unix

package localcluster

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// envtest puts its processes in groups of their own and does not tell their
// ids, so they would outlive a parent that is killed. Each therefore starts
// through a launcher that notes its id, and a watchdog kills them when its
// standard input closes, which the kernel sees to however the parent ends.
const (
	launcher = `#!/bin/sh
echo $$ > "$0.pid" && exec "$0.real" "$@"
`
	// Moving the folder first keeps a late launcher from starting anything.
	watchdog = `read -r _
mv "$1" "$1.gone"
for file in "$1.gone"/*.pid; do kill -9 "$(cat "$file")"; done
rm -rf "$1.gone" || { sleep 1; rm -rf "$1.gone"; }
`
)

// guard owns a temporary folder and the programs started through it.
type guard struct {
	dir string
	// release kills what still runs and removes the folder.
	release func() error
}

func newGuard() (*guard, error) {
	dir, err := os.MkdirTemp("", "rtrace-cluster-")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("/bin/sh", "-c", watchdog, "watchdog", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &guard{dir: dir, release: sync.OnceValue(func() error {
		return errors.Join(lifeline.Close(), cmd.Wait())
	})}, nil
}

// wrap returns a program that runs binary under the guard.
func (g *guard) wrap(binary string) (string, error) {
	path := filepath.Join(g.dir, filepath.Base(binary))
	// A fork while the script is open for writing would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, errors.Join(os.Symlink(binary, path+".real"), os.WriteFile(path, []byte(launcher), 0o700))
}

// kill ends a wrapped program, if it was started.
func (g *guard) kill(name string) {
	file := filepath.Join(g.dir, name+".pid")
	text, _ := os.ReadFile(file)
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		_ = os.Remove(file)
	}
}

// lock waits for an exclusive lock on path, which ends with this process at the latest.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() { _ = file.Close() }, nil
}
