// Package agent is the HTTP protocol between the reference operator and the agent beside each
// database. A call blocks until the work is done, may be repeated, and carries the trace context.
package agent
