package localcluster

import (
	"context"
	"os/exec"
	"syscall"
)

// Command is exec.CommandContext for a program that must not outlive this
// process: the kernel kills it even when this process is killed.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}
