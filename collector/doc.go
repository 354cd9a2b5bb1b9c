// Package collector reads spans from files and Jaeger into one typed model, a [Recording].
//
// [Load] takes what rtrace takes: files in any of the usual JSON formats, folders, an operator's log
// and Jaeger URLs. It drops duplicates, joins calls and steps to their reconciles and those to their
// convergences, and marks the periods in which spans are missing. Ask [Process.Whole] before
// concluding anything from what a recording does not hold.
//
// otelcol.yaml, in this folder, configures an OpenTelemetry Collector for many operators.
package collector
