package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/internal/source"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
	"github.com/reconciletrace/reconciletrace/model"
)

// sourceHelp ends the help of every command that takes a SOURCE.
const sourceHelp = `A SOURCE is a file of spans or an operator's log (gzip too), a folder of them, - for standard
input, an operator that runs with --tracing-listen (http://127.0.0.1:7464, k8s://NAMESPACE/DEPLOYMENT or
k8s://NAMESPACE/pod/NAME), or the URL of a Jaeger. That may choose for itself: http://jaeger:16686?service=a&since=2h&until=1h.`

// sourceFlags are the flags that every command with a SOURCE shares.
type sourceFlags struct {
	service, since, until string
	tokenFile, caFile     string
	cluster               bool
	kubeconfig            kubeconfigFlags
	// jaegers are the sources so far, less any that turned out to be a running operator.
	jaegers []string
}

func (f *sourceFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.service, "service", "", "the operator's service `name` in Jaeger (default: the only one)")
	flags.StringVar(&f.since, "since", "", "read from Jaeger since this `time`: RFC 3339, or a duration before now (default 1h)")
	flags.StringVar(&f.until, "until", "", "read from Jaeger until this `time` (default: now)")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` with a bearer token for Jaeger (default: $RTRACE_TOKEN)")
	flags.StringVar(&f.caFile, "ca-file", "", "PEM `file` of the authority that signed Jaeger's certificate")
	flags.BoolVar(&f.cluster, "cluster", false, "look up in the cluster what unfinished rollouts wait for (default true for k8s://)")
	f.kubeconfig.bind(cmd)
	for _, name := range []string{"service", "since", "until"} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions) // The flag exists.
	}
}

// load reads the sources into one recording, and tells on standard error what it skipped.
func (f *sourceFlags) load(cmd *cobra.Command, sources ...string) (*model.Recording, error) {
	opts, err := f.options(cmd, sources)
	if err != nil {
		return nil, err
	}
	deferCollection()
	local, discard, err := f.fetch(cmd, sources)
	if err != nil {
		return nil, err
	}
	defer discard()
	progress, fetched := opts.Progress, false
	opts.Progress = func(spans int, done bool) {
		progress(spans, done)
		fetched = true
	}
	defer func() {
		f.jaegers = append(f.jaegers, slices.DeleteFunc(slices.Clone(sources), func(s string) bool { return !fetched && source.MayBeLive(s) })...)
	}()
	recording, err := collector.Load(cmd.Context(), local, collector.Options(opts))
	if err != nil {
		return nil, err
	}
	_, err = f.continueChains(cmd, recording, sources)
	printNotes(cmd, recording.Notes)
	return recording, err
}

func printNotes(cmd *cobra.Command, notes []string) {
	for _, note := range notes {
		cmd.PrintErrln("note:", terminal.Escape(note))
	}
}

func (f *sourceFlags) options(cmd *cobra.Command, sources []string) (opts source.Options, err error) {
	opts = source.Options{
		Stdin: cmd.InOrStdin(), Service: f.service, CAFile: f.caFile,
		Token: os.Getenv("RTRACE_TOKEN"), Progress: fetchProgress(cmd.ErrOrStderr()),
	}
	now := time.Now()
	if opts.Since, err = source.ParseTime(f.since, now); err != nil {
		return opts, fmt.Errorf("--since: %w", err)
	}
	if opts.Until, err = source.ParseTime(f.until, now); err != nil {
		return opts, fmt.Errorf("--until: %w", err)
	}
	if f.tokenFile != "" {
		token, err := os.ReadFile(f.tokenFile)
		if err != nil {
			return opts, fmt.Errorf("--token-file: %w", err)
		}
		opts.Token = string(token)
	}
	opts.Token = strings.TrimSpace(opts.Token)
	if f.service+f.since+f.until != "" && jaegerUI(sources...) == "" && len(sources) > 0 {
		printNotes(cmd, []string{"--service, --since and --until apply to a Jaeger URL; " + sources[0] + " is read whole"})
	}
	return opts, nil
}

// fetchProgress prints a line a second, and one at the end.
func fetchProgress(w io.Writer) func(spans int, done bool) {
	last := time.Now()
	return func(spans int, done bool) {
		switch {
		case done && spans > 0:
			fmt.Fprintf(w, "Fetched %s from Jaeger.\n", words.Count(spans, "span"))
		case !done && time.Since(last) > time.Second:
			last = time.Now()
			fmt.Fprintf(w, "Fetching from Jaeger: %s so far\n", words.Count(spans, "span"))
		}
	}
}

// jaegerUI returns the address of the first Jaeger among the sources, or "".
func jaegerUI(sources ...string) string {
	for _, s := range sources {
		if ui := source.JaegerUI(s); ui != "" {
			return ui
		}
	}
	return ""
}
