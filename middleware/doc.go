// Package middleware traces a controller-runtime operator, and can send its metadata-only Updates
// as guarded patches.
//
// Replace ctrl.NewManager with [NewManager] and bind the flags of [Options]. Controllers built with
// the ordinary builder on that manager need no change. With no flag set, the manager is
// controller-runtime's own.
//
// Tracing only watches: the operator sends the same requests, stores the same objects and sees the
// same errors. Of an object's content, only field paths and harmless values are recorded. The
// manager, its client and cache, and the informers and queues have an Unwrap method that returns the
// value beneath.
//
// [Client] and [Reconciler] are the plain wrappers, for a program with no manager. They cannot see
// informers or queues, so they record no triggers, queue waits, stale reads or rivals' changes.
package middleware
