// Command operator runs the reference operator against the cluster of --kubeconfig, KUBECONFIG or
// the Pod that it runs in.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/reconciletrace/reconciletrace/reconcilers"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "operator:", err)
		os.Exit(1)
	}
}

func run() error {
	opts := reconcilers.DefaultOptions()
	opts.BindFlags(flag.CommandLine)
	var logging zap.Options
	logging.BindFlags(flag.CommandLine)
	base := ctrl.Options{LeaderElectionID: "reference-operator", LeaderElectionReleaseOnCancel: true}
	flag.StringVar(&base.Metrics.BindAddress, "metrics-bind-address", "0", `Where to serve metrics, such as ":8080". "0" is nowhere.`)
	flag.StringVar(&base.HealthProbeBindAddress, "health-probe-bind-address", "0", `Where to serve /healthz and /readyz. "0" is nowhere.`)
	flag.BoolVar(&base.LeaderElection, "leader-elect", false, "Run only while holding the Lease reference-operator.")
	flag.StringVar(&base.LeaderElectionNamespace, "leader-election-namespace", "", "The Lease's namespace. The default is the Pod's own.")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; a switch is turned off as in --patch-metadata=false", flag.Arg(0))
	}
	log := zap.New(zap.UseFlagOptions(&logging))
	ctrl.SetLogger(log)
	klog.SetLogger(log)

	cfg, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := reconcilers.NewManager(cfg, base, opts)
	if err != nil {
		return err
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}
