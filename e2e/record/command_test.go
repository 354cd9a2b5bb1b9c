package record

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
)

// firstLine starts cmd and waits for a line of its output.
func firstLine(t *testing.T, cmd *exec.Cmd) (line string, stop func()) {
	t.Helper()
	out, in, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { _ = out.Close() })
	cmd.Stdout = in
	stop = programs.Start(t, cmd)
	check(t, in.Close())
	line, err = bufio.NewReader(out).ReadString('\n')
	check(t, err)
	return strings.TrimSpace(line), stop
}

func TestInputOutputAndStatusPassThrough(t *testing.T) {
	t.Parallel()
	cmd := rtrace(t, "record", "-o", filepath.Join(t.TempDir(), "out"), "sh", "-c", "cat; exit 7")
	cmd.Stdin = strings.NewReader("typed")
	if got := programs.Run(t, cmd); got.Status != 7 || got.Stdout != "typed" || !strings.Contains(got.Stderr, "no request came through") {
		t.Errorf("got %+v", got)
	}
}

func TestSignalsPassThrough(t *testing.T) {
	t.Parallel()
	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: 42, syscall.SIGTERM: 128 + 15, syscall.SIGHUP: 128 + 1} {
		cmd := rtrace(t, "record", "-o", filepath.Join(t.TempDir(), "out"), "--", "sh", "-c", `trap "exit 42" INT; echo "$KUBECONFIG"; while :; do sleep 0.1; done`)
		if cmd.SysProcAttr == nil {
			cmd.SysProcAttr = &syscall.SysProcAttr{}
		}
		cmd.SysProcAttr.Setsid = true // On a terminal, an interrupt is the terminal's to deliver.
		kubeconfig, _ := firstLine(t, cmd)
		check(t, cmd.Process.Signal(signal))
		_ = cmd.Wait()
		if _, err := os.Stat(kubeconfig); cmd.ProcessState.ExitCode() != want || !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v: %v, and the kubeconfig: %v", signal, cmd.ProcessState, err)
		}
	}
}

func TestBadInputCostsNoRecording(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "out")
	check(t, os.WriteFile(file, []byte("earlier"), 0o600))
	for cause, args := range map[string][]string{
		"-o FILE":                  {"true"},
		"no-such-program":          {"-o", file, "no-such-program"},
		"no-such-context":          {"-o", file, "--context", "no-such-context", "true"},
		"no-such-file":             {"-o", file, "--kubeconfig", "no-such-file", "true"},
		"no cluster is configured": {"-o", file, "--kubeconfig", os.DevNull, "true"},
		"spec..x":                  {"-o", file, "--allow-value", "spec..x", "true"},
		"cannot write":             {"-o", filepath.Join(file, "below"), "true"},
	} {
		got := programs.Run(t, rtrace(t, append([]string{"record"}, args...)...))
		if kept, _ := os.ReadFile(file); got.Status != 2 || !strings.Contains(got.Stderr, cause) || string(kept) != "earlier" {
			t.Errorf("%v: got %+v, and the file holds %q", args, got, kept)
		}
	}
}
