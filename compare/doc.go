// Package compare puts two recordings side by side: how long each kind of convergence and each span
// took, where that time went, and whether the difference is more than chance.
//
// It assumes nothing about how times are distributed, and nothing about when a convergence that
// never finished would have: a verdict is given only if it holds whenever that would have been.
package compare
