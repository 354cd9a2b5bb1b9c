// Package bench measures each part of the toolkit beside its best alternative.
//
// A row is a test. By default it runs once on a small input, only to show that it still works;
// `make bench` passes -full, which measures it and prints the figures. No row fails for being slow.
package bench
