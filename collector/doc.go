// Package collector reads spans from files and Jaeger into one typed model, a [Recording].
package collector
