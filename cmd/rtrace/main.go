// Command rtrace tells why a Kubernetes operator's rollout is stuck or slow.
package main

import (
	"context"
	"os"

	"github.com/reconciletrace/reconciletrace/internal/cli"
)

func main() {
	os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
