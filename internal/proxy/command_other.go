//go:build !unix

package proxy

import "os"

var (
	stopSignal      = os.Kill
	keyboardSignals = []os.Signal{os.Interrupt}
	passedSignals   = keyboardSignals
)

// inForeground is always true: a console sends Ctrl-C to every process on it.
func inForeground() bool { return true }

func exitStatus(state *os.ProcessState) int { return state.ExitCode() }
