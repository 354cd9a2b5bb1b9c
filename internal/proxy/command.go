package proxy

import (
	"context"
	"os"
	"os/exec"
	"slices"
)

// run runs cmd to its end and returns its exit status as a shell would. It passes signals on, and
// asks cmd to stop when ctx ends.
func run(ctx context.Context, cmd *exec.Cmd, signals <-chan os.Signal) (int, error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for cancelled := ctx.Done(); ; {
		select {
		case err := <-exited:
			if cmd.ProcessState == nil {
				return 0, err
			}
			return exitStatus(cmd.ProcessState), nil
		case <-cancelled:
			cancelled = nil
			_ = cmd.Process.Signal(stopSignal) // It fails only if the process has just ended.
		case received := <-signals:
			// A terminal signals the command itself, and a second Ctrl-C makes most operators abort.
			if !slices.Contains(keyboardSignals, received) || !inForeground() {
				_ = cmd.Process.Signal(received)
			}
		}
	}
}
