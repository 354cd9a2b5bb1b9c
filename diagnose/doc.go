// Package diagnose names the faults in a recording.
//
// [Run] applies the built-in rules, and any of your own, and returns a [Report]. A [Finding] is
// evidence: it is proven or suspected, names its spans, and holds its consequences, so that one fault
// is one finding. Package rule is what rules are written on.
package diagnose
