package demo

import (
	"context"
	"flag"
	"io"
	"slices"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/reconciletrace/reconciletrace/reconcilers"
)

// Operator starts the reference operator with some of cmd/operator's flags, in this process or in
// another. stop returns once it has ended and its recording is whole.
type Operator func(flags []string) (stop func() error, err error)

// InProcess runs the operator in this process, with more flags than it is given.
func InProcess(cfg *rest.Config, more ...string) Operator {
	cfg = rest.CopyConfig(cfg)
	cfg.UserAgent = "operator" // the field manager that cmd/operator has
	return func(args []string) (func() error, error) {
		opts, flags := reconcilers.DefaultOptions(), flag.NewFlagSet("operator", flag.ContinueOnError)
		flags.SetOutput(io.Discard)
		opts.BindFlags(flags)
		if err := flags.Parse(slices.Concat(args, more)); err != nil {
			return nil, err
		}
		mgr, err := reconcilers.NewManager(cfg, ctrl.Options{
			Metrics:    metricsserver.Options{BindAddress: "0"},
			Controller: config.Controller{SkipNameValidation: new(true)},
		}, opts)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(context.Background())
		ended := make(chan error, 1)
		go func() { ended <- mgr.Start(ctx) }()
		return func() error {
			cancel()
			return <-ended
		}, nil
	}
}
