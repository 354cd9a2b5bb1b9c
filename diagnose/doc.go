// Package diagnose names the faults in a recording, and tells one object's story.
//
// [Run] applies every rule and returns a [Report]. A [Finding] is evidence: it is proven or
// suspected, names its spans, and holds its consequences, so that one fault is one finding.
// No rule concludes that something did not happen where spans are missing.
package diagnose
