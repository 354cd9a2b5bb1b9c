package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/explain"
)

func newExplain() *cobra.Command {
	var (
		src    sourceFlags
		format outputFormat
		opts   explain.Options
		object string
	)
	cmd := &cobra.Command{
		Use:   "explain SOURCE... --object KIND/[NAMESPACE/]NAME",
		Short: "Tell one object's story, and what it is waiting for",
		Long: `Tell one object's story across controllers, processes and restarts: why each reconcile ran, what it
read, what it wrote and what came of it. It opens with what the object is waiting for.

` + sourceHelp,
		Example: `  rtrace explain before.jsonl --object InstanceSet/default/db
  rtrace explain before.jsonl --object pod/db-0 --all --format json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || object == "" {
				return errors.New("explain needs a SOURCE and an object, as in 'rtrace explain before.jsonl --object Pod/default/db-0'")
			}
			selector, err := diagnose.ParseSelector(object)
			if err != nil {
				return fmt.Errorf("--object: %w", err)
			}
			recording, err := src.load(cmd, args...)
			if err != nil {
				return err
			}
			story, err := explain.Object(recording, selector, opts)
			if err != nil {
				return err
			}
			return format.write(cmd, story)
		},
	}
	cmd.Flags().StringVar(&object, "object", "", "the object, as `KIND/[NAMESPACE/]NAME`; the kind may be in any letter case")
	cmd.Flags().BoolVar(&opts.All, "all", false, "show every entry, without folding repeats or cutting the start")
	cmd.Flags().DurationVar(&opts.Patience, "patience", rule.DefaultPatience, "as for diagnose")
	_ = cmd.RegisterFlagCompletionFunc("object", cobra.NoFileCompletions) // The flag exists.
	format.bind(cmd)
	src.bind(cmd)
	return cmd
}
