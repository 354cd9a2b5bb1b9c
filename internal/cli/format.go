package cli

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
)

// outputFormat is the --format flag.
type outputFormat struct{ json bool }

func (f *outputFormat) bind(cmd *cobra.Command) {
	cmd.Flags().Var(f, "format", "text, or json for programs")
	formats := cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("format", formats) // The flag exists.
}

func (f *outputFormat) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("want text or json")
	}
	f.json = value == "json"
	return nil
}

func (f *outputFormat) String() string {
	if f.json {
		return "json"
	}
	return "text"
}

func (*outputFormat) Type() string { return "format" }

// write puts a command's result on standard output.
func (f *outputFormat) write(cmd *cobra.Command, result interface{ WriteText(io.Writer) error }) error {
	if !f.json {
		return result.WriteText(cmd.OutOrStdout())
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
