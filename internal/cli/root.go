// Package cli is rtrace's flags and wiring, a command a file. It is apart from cmd/rtrace so that
// tests in any package can run a command in process.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"

	"github.com/spf13/cobra"
)

// exitStatus ends a command with a status and no message: the result has said it all.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

const couldNotRun = 2

// version is set by the linker in a release archive.
var version string

// Run runs rtrace and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintln(stderr, "rtrace:", err)
	return couldNotRun
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "rtrace",
		Short: "Tell why a Kubernetes operator's rollout is stuck or slow",
		Example: `  rtrace demo
  ./operator --tracing-file before.jsonl
  rtrace diagnose before.jsonl`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if filepath.Base(os.Args[0]) == "kubectl-rtrace" {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl rtrace"}
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(
		// commands
		newDemo(),
		newDiagnose(),
		newExplain(),
		newCompare(),
		newReport(),
		newSave(),
		newPush(),
		newRecord(),
	)
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
