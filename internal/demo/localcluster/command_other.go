//go:build !linux

package localcluster

import (
	"context"
	"os/exec"
)

// Command is exec.CommandContext. Only Linux can also tie the program's life to this process.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, name, args...)
}
