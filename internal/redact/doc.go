// Package redact decides what is recorded: which of an object's values and keys, and which words
// of an error. Everything is chosen by an allow-list, and the rest is masked or a fingerprint.
package redact
