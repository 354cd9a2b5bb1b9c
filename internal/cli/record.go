package cli

import (
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/go-logr/logr/funcr"
	"github.com/spf13/cobra"

	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/internal/proxy"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

func newRecord() *cobra.Command {
	var session proxy.Session
	var kubeconfig kubeconfigFlags
	cmd := &cobra.Command{
		Use:   "record -o FILE [-- COMMAND...]",
		Short: "Record an operator that was not built with the library",
		Long: `Record starts a proxy to the cluster of the current kubeconfig, and runs the command with a
KUBECONFIG that points at it. Signals and the exit status pass through. With no command it
prints that kubeconfig's path and records until it is interrupted.`,
		Example: `  rtrace record -o before.jsonl -- ./operator
  rtrace record -o before.jsonl --context staging -- java -jar operator.jar
  rtrace record -o before.jsonl`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if session.File == "" {
				return errors.New("say where to record, with -o FILE before the command")
			}
			if session.Cluster, session.Namespace, err = kubeconfig.load(); err != nil {
				return err
			}
			return record(cmd, session, args)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVarP(&session.File, "output", "o", "", "write the recording to this `file`, replacing it")
	flags.StringArrayVar(&session.AllowValues, "allow-value", nil, "record the values at and under this `path`, such as Widget:spec.mode; may be repeated")
	kubeconfig.bind(cmd)
	return cmd
}

func record(cmd *cobra.Command, session proxy.Session, args []string) error {
	stderr := cmd.ErrOrStderr()
	if len(args) > 0 {
		// This is checked first, so that a typing mistake does not cost the previous recording.
		if _, err := exec.LookPath(args[0]); err != nil {
			return fmt.Errorf("cannot run the command: %w", err)
		}
		session.Command = exec.Command(args[0], args[1:]...) //nolint:gosec,noctx // It is the user's, and is stopped gently.
		session.Command.Stdin, session.Command.Stdout, session.Command.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), stderr
	}
	session.Log = funcr.New(func(_, line string) { fmt.Fprintln(stderr, "rtrace:", line) }, funcr.Options{})
	session.Ready = func(kubeconfig string) {
		if len(args) == 0 {
			fmt.Fprintln(stderr, "rtrace: recording until interrupted; run the operator with KUBECONFIG set to this file:")
			fmt.Fprintln(cmd.OutOrStdout(), kubeconfig)
		}
	}
	status, counts, err := session.Run(cmd.Context())
	if err != nil {
		return err
	}
	summarizeRecording(stderr, terminal.Escape(session.File), counts)
	if status != 0 {
		return exitStatus(status)
	}
	return nil
}

func summarizeRecording(w io.Writer, file string, counts proxy.Counts) {
	if counts.Refused > 0 {
		fmt.Fprintf(w, "rtrace: the proxy refused %s that came without its token; the program must use the kubeconfig's credentials, not a token of its own such as a ServiceAccount's\n",
			words.Count(counts.Refused, "request"))
	} else if counts.Requests == 0 {
		fmt.Fprintln(w, "rtrace: no request came through the proxy; the program must take its cluster from KUBECONFIG, not from a flag")
	}
	if counts.Requests == 0 {
		return
	}
	fmt.Fprintf(w, "rtrace: recorded %s (%s); next: rtrace diagnose %s\n", words.Count(counts.Calls, "call"), words.Count(counts.Writes, "write"), file)
	if counts.Undecoded > 0 {
		fmt.Fprintf(w, "rtrace: %s passed undecoded: not JSON or protobuf, or with an object over 16 MiB\n", words.Count(counts.Undecoded, "exchange"))
	}
	if counts.Blind > 0 {
		fmt.Fprintf(w, "rtrace: %s started from a version that the proxy had not seen or had forgotten, so the changes are unknown\n", words.Count(counts.Blind, "Update"))
	}
}
