package reconcilers_test

import (
	"flag"
	"fmt"

	"github.com/reconciletrace/reconciletrace/reconcilers"
)

// The operator patches metadata unless it is told to show the fault.
func ExampleOptions_BindFlags() {
	opts := reconcilers.DefaultOptions()
	fmt.Println(opts.Middleware.PatchMetadata)

	flags := flag.NewFlagSet("operator", flag.ExitOnError)
	opts.BindFlags(flags)
	_ = flags.Parse([]string{"--patch-metadata=false", "--tracing-file=before.jsonl"})
	fmt.Println(opts.Middleware.PatchMetadata, opts.Middleware.File)
	// Output:
	// true
	// false before.jsonl
}
