package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"

	"github.com/go-logr/logr/funcr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/internal/proxy"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

func newRecord() *cobra.Command {
	var session proxy.Session
	files, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	files.MigrationRules = nil // They would write to the user's home.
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
			config := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(files, overrides)
			if session.Cluster, err = config.ClientConfig(); clientcmd.IsEmptyConfig(err) {
				return errors.New("no cluster is configured: set KUBECONFIG, or pass --kubeconfig or --context")
			} else if err != nil {
				return fmt.Errorf("cannot use the kubeconfig: %w", err)
			}
			if session.Namespace, _, err = config.Namespace(); err != nil {
				return fmt.Errorf("cannot use the kubeconfig: %w", err)
			}
			return record(cmd, session, args)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVarP(&session.File, "output", "o", "", "write the recording to this `file`, replacing it")
	flags.StringVar(&files.ExplicitPath, "kubeconfig", "", "the kubeconfig `file` of the cluster (default $KUBECONFIG, then ~/.kube/config)")
	flags.StringVar(&overrides.CurrentContext, "context", "", "the kubeconfig context to use")
	flags.StringArrayVar(&session.AllowValues, "allow-value", nil, "record the values at and under this `path`, such as Widget:spec.mode; may be repeated")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, err := files.Load()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}))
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
	if counts.Requests == 0 {
		fmt.Fprintln(w, "rtrace: no request came through the proxy; the program must take its cluster from KUBECONFIG, not from a flag")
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
