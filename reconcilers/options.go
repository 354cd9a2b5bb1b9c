package reconcilers

import (
	"flag"
	"time"

	"github.com/reconciletrace/reconciletrace/middleware"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
	"github.com/reconciletrace/reconciletrace/reconcilers/internal/plan"
)

// Options are the operator's settings. Start from DefaultOptions.
type Options struct {
	// Middleware configures tracing and the metadata patch.
	Middleware middleware.Options
	// Namespace limits the operator to one namespace. Empty means all.
	Namespace string
	// ActionTimeout bounds one call to an agent.
	ActionTimeout time.Duration

	rules plan.Rules
}

// DefaultOptions describe the correct operator, with tracing off.
func DefaultOptions() Options {
	return Options{
		Middleware: middleware.Options{
			PatchMetadata: true,
			// A hash is no secret, and with it a commit span shows what was read back.
			AllowValues: []string{`metadata.annotations["` + api.ConfigHashAnnotation + `"]`},
		},
		ActionTimeout: 10 * time.Second,
		rules:         plan.Rules{ResizeInPlace: true},
	}
}

// BindFlags adds the operator's flags, and the middleware's, to flags.
func (o *Options) BindFlags(flags *flag.FlagSet) {
	o.Middleware.BindFlags(flags)
	flags.StringVar(&o.Namespace, "namespace", o.Namespace, "Watch only this namespace.")
	flags.DurationVar(&o.ActionTimeout, "action-timeout", o.ActionTimeout, "How long an agent may take to answer.")
	flags.StringVar(&o.rules.ToolsImage, "tools-image", o.rules.ToolsImage, "The repository of the operator's tools, whose sidecars change in place.")
	flags.BoolVar(&o.rules.ResizeInPlace, "resize-in-place", o.rules.ResizeInPlace, "Change CPU and memory through /resize rather than by recreating Pods.")

	flags.BoolVar(&o.rules.Old.HashOnResize, "old-hash-on-resize", false, "Bring a fault back: write the config hash through /resize.")
	flags.BoolVar(&o.rules.Old.RecreateForTools, "old-recreate-for-tools", false, "Bring a fault back: recreate Pods for a new tools image.")
	flags.BoolVar(&o.rules.Old.StaleUpToDate, "old-stale-up-to-date", false, "Bring a fault back: publish a new generation with the last one's upToDate.")
}
