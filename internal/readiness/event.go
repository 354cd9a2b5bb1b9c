package readiness

import (
	"cmp"
	"strings"

	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/redact"
)

// Warning gives what may be recorded of an Event, of either API. It is empty for one that is no Warning.
func Warning(event object.Value) string {
	reason := redact.Word(event.Field("reason").Text())
	if event.Field("type").Text() != "Warning" || reason == "" {
		return ""
	}
	// A message is anybody's text, so only the server's own phrases are taken from it.
	message := cmp.Or(event.Field("message").Text(), event.Field("note").Text())
	if cause := cmp.Or(redact.Cause(message), redact.Cause(message[strings.LastIndex(message, ": ")+1:])); cause != "" {
		return "event " + reason + ": " + cause
	}
	return "event " + reason
}
