package redact

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/reconciletrace/reconciletrace/model"
)

// headLength is how much of an API error's text gives away a copy that was cut short or edited.
const headLength = 24

// apiWording finds the start of an API error by the phrases of the server and its admission chain.
var apiWording = regexp.MustCompile(`(?i)` + strings.Join([]string{
	`[\w.]+ \\*"[^" ]*" is (?:invalid|forbidden)`,
	`[\w.]+ is forbidden: `,
	`(?:Invalid|Unsupported|Duplicate) value: `,
	`admission webhook \\*"`,
	`ValidatingAdmissionPolicy '`,
	`Operation cannot be fulfilled on `,
	`Apply failed with \d+ conflict`,
	`Internal error occurred: `,
	`an error on the server \(`,
	`the server rejected our request`,
	`\w+ in version \\*"\w+\\*" cannot be handled as`,
	`failed to create typed (?:patch|live) object`,
	`strict decoding error`,
	`error decoding (?:patch|from json|YAML)`,
}, "|"))

// statusDump finds a Status that was printed field by field, which shows more than its messages.
var statusDump = regexp.MustCompile(`&?(?:\w+\.)?\bStatus(?:Error)?\{|\{(?:ErrStatus:|TypeMeta:|\\*"ErrStatus|\\*"kind\\*":\\*"Status\b)`)

// Message filters err's text. Each API error in it, however it was wrapped or formatted, gives way to
// its cause in brackets. answers are the errors that the operator's calls returned, since formatting
// with %v leaves nothing to unwrap.
func (f Filter) Message(err error, answers []error) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	if f.Whole {
		return bounded(text)
	}
	known := quotations(append([]error{err}, answers...))
	var out strings.Builder
	for text != "" && out.Len() <= maxMessage {
		own, cause, rest := cutAPIError(text, known)
		out.WriteString(f.text(own))
		if cause != "" {
			out.WriteString("[" + cause + "]")
		}
		text = rest
	}
	return bounded(out.String())
}

// cutAPIError splits text around the first API error in it. One whose end is unknown takes the rest.
func cutAPIError(text string, known []quotation) (before, cause, after string) {
	before = text
	for _, q := range known {
		if i := strings.Index(text, q.text); i >= 0 && i < len(before) {
			before, cause, after = text[:i], q.cause, text[i+len(q.text):]
		}
	}
	// The margin keeps a phrase whole, and lets masked words make room for others.
	const margin = 16 * maxMessage
	if len(before) > margin {
		before, cause, after = before[:strings.LastIndexAny(before[:margin], " \n")+1], "…", ""
	}
	start := len(before)
	for _, telltale := range []*regexp.Regexp{apiWording, statusDump} {
		if at := telltale.FindStringIndex(before); at != nil {
			start = min(start, at[0])
		}
	}
	for _, q := range known {
		if i := strings.Index(before, q.text[:min(len(q.text), headLength)]); i >= 0 && len(q.text) > headLength {
			start = min(start, i)
		}
	}
	if start == len(before) {
		return before, cause, after
	}
	var failure model.Failure
	classify(&failure, text[start:])
	return before[:start], cmp.Or(failure.Cause(), "API error"), ""
}

// A quotation is one way in which an API error's text may appear.
type quotation struct{ text, cause string }

// quotations lists them for every API error in errs, longest first.
func quotations(errs []error) []quotation {
	var all []quotation
	for _, status := range statuses(nil, errs) {
		messages := []string{status.Message}
		if status.Details != nil {
			for _, cause := range status.Details.Causes {
				messages = append(messages, cause.Message)
			}
		}
		why := refusal(status).String()
		for _, message := range messages {
			if message == "" {
				continue
			}
			once := inner(strconv.Quote(message))
			asJSON, _ := json.Marshal(message)
			for _, text := range slices.Compact([]string{message, once, inner(string(asJSON)), inner(strconv.Quote(once))}) {
				all = append(all, quotation{text, why})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b quotation) int { return cmp.Compare(len(b.text), len(a.text)) })
	return all
}

func inner(quoted string) string { return quoted[1 : len(quoted)-1] }

// statuses appends every API error in the trees of errs. errors.As would stop at the first.
func statuses(found []metav1.Status, errs []error) []metav1.Status {
	for _, err := range errs {
		switch err := err.(type) { //nolint:errorlint // This is the unwrapping.
		case apierrors.APIStatus:
			found = append(found, err.Status())
		case interface{ Unwrap() error }:
			found = statuses(found, []error{err.Unwrap()})
		case interface{ Unwrap() []error }:
			found = statuses(found, err.Unwrap())
		case utilerrors.Aggregate:
			found = statuses(found, err.Errors())
		}
	}
	return found
}
