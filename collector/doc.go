// Package collector reads spans from files and Jaeger into a [model.Recording].
//
// [Load] takes what rtrace takes: files in any of the usual JSON formats, folders, an operator's log
// and Jaeger URLs. It drops duplicates, joins calls and steps to their reconciles and those to their
// rollouts, and marks the periods in which spans are missing.
//
// otelcol.yaml, in this folder, configures an OpenTelemetry Collector for many operators.
package collector
