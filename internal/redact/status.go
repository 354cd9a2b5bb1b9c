package redact

import (
	"strings"

	"github.com/reconciletrace/reconciletrace/model"
)

// Word is for a reason or a phase. It is empty where text may not be recorded.
func Word(text string) string {
	if IsWord(text) {
		return text
	}
	return ""
}

// Image is for a container's. It is empty where text is no image reference.
func Image(text string) string {
	if len(text) <= MaxLiteral && imageReference.MatchString(text) {
		return text
	}
	return ""
}

// Cause gives the cause that a status or an Event quotes from the server, or nothing.
func Cause(message string) string {
	var failure model.Failure
	classify(&failure, strings.TrimSpace(message))
	return failure.Cause()
}
