// Package programs finds, builds and runs the real programs that the end-to-end tests need.
package programs

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

// Root is the checkout's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Find gives the path of a program on PATH, and fails the test where there is none.
func Find(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v; `make e2e` installs it and runs this test", err)
	}
	return path
}

var builds sync.Map

// Build gives the path of cmd/NAME, built from this checkout once in a test process.
func Build(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "bin", name)
	build, _ := builds.LoadOrStore(name, sync.OnceValue(func() error {
		if out, err := In(Root(), "go", "build", "-o", path, "./cmd/"+name).CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", name, err, out)
		}
		return nil
	}))
	if err := build.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return path
}

// In is exec.Command in a folder.
func In(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	return cmd
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Result is what a finished program left.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs cmd to its end, whatever its exit status.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatalf("%s: %v", cmd, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Output runs cmd, which must succeed, and gives its standard output.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	result := Run(t, cmd)
	if result.Status != 0 {
		t.Fatalf("%s: exit status %d\n%s%s", cmd, result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}
