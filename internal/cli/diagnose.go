package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

// foundFaults is diagnose's exit status where there are findings.
const foundFaults = 1

func newDiagnose() *cobra.Command {
	var (
		src     sourceFlags
		format  outputFormat
		opts    diagnose.Options
		objects []string
		explain string
	)
	cmd := &cobra.Command{
		Use:   "diagnose SOURCE...",
		Short: "Name the faults in a recording",
		Long: `Name the faults in a recording, worst first, each with its evidence and its fix.
The exit status is 0 with no finding, 1 with some, and 2 where nothing could be checked.

The rules:
` + ruleTable() + "\n" + sourceHelp,
		Example: `  rtrace diagnose before.jsonl
  rtrace diagnose before.jsonl --object Pod/default/db-0 --ignore no-op-write
  kubectl logs deploy/operator | rtrace diagnose - --format json
  rtrace diagnose --explain lost-race`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if explain != "" {
				found, err := diagnose.LookupRule(explain)
				if err != nil {
					return err
				}
				return format.write(cmd, found)
			}
			if len(args) == 0 {
				return errors.New("diagnose needs a SOURCE, as in 'rtrace diagnose before.jsonl'")
			}
			for _, object := range objects {
				selector, err := diagnose.ParseSelector(object)
				if err != nil {
					return fmt.Errorf("--object: %w", err)
				}
				opts.Objects = append(opts.Objects, selector)
			}
			if err := opts.Validate(); err != nil {
				return err
			}
			recording, err := src.load(cmd, args...)
			if err != nil {
				return err
			}
			report := diagnose.Run(recording, opts)
			switch err := format.write(cmd, report); {
			case err != nil:
				return err
			case report.Empty():
				return exitStatus(couldNotRun)
			case len(report.Findings) > 0:
				return exitStatus(foundFaults)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&opts.Rules, "rule", nil, "show only the findings of these `rules`")
	flags.StringSliceVar(&opts.Ignore, "ignore", nil, "leave out the findings of these `rules`")
	flags.StringArrayVar(&objects, "object", nil, "show only the findings that concern `KIND[/[NAMESPACE/]NAME]`; may be repeated")
	flags.StringVarP(&opts.Namespace, "namespace", "n", "", "show only the findings in this `namespace`")
	flags.StringVar(&opts.Controller, "controller", "", "show only the findings of the controller with this `name`")
	flags.BoolVar(&opts.All, "all", false, "show findings of waste in full, and not as a line each")
	flags.DurationVar(&opts.Patience, "patience", rule.DefaultPatience, "how long an operator may wait with nothing failing and nothing moving")
	flags.StringVar(&explain, "explain", "", "say what a `rule` looks for and how to fix it, and exit")
	var rules []cobra.Completion
	for _, r := range diagnose.Rules() {
		rules = append(rules, cobra.CompletionWithDesc(r.ID, r.Fault))
	}
	for name, choices := range map[string][]cobra.Completion{"rule": rules, "ignore": rules, "explain": rules, "object": nil, "namespace": nil, "controller": nil} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	}
	format.bind(cmd)
	src.bind(cmd)
	return cmd
}

func ruleTable() string {
	var table strings.Builder
	for _, r := range diagnose.Rules() {
		fmt.Fprintf(&table, "  %-19s%s\n", r.ID, terminal.Style{Width: 100}.Wrap(r.Fault, 21))
	}
	return table.String()
}
