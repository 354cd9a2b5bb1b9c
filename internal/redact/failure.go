package redact

import (
	"context"
	"errors"
	"net"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciletrace/reconciletrace/model"
)

const maxCauses = 16

var (
	conflictManager = regexp.MustCompile(`^conflict with "([^"]{1,128})"`)
	pluralResource  = regexp.MustCompile(`^[a-z][a-z0-9-]{0,62}$`)
)

// Failure describes err without its text, in which the server and its webhooks quote the values that
// they refuse. An error that is no answer from the server has no code, and the reason "Canceled", "Timeout" or "Connection".
func Failure(err error) model.Failure {
	if err == nil {
		return model.Failure{}
	}
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return model.Failure{Reason: brokenReason(err)}
	}
	return refusal(answer.Status())
}

func refusal(status metav1.Status) model.Failure {
	failure := model.Failure{Code: int64(status.Code), Reason: reason(status)}
	if status.Details != nil {
		failure.Causes = causes(status.Details.Causes)
		if pluralResource.MatchString(status.Details.Kind) { // For a 422 it is the kind.
			failure.Resource = status.Details.Kind
		}
	}
	if classify(&failure, status.Message); failure.Class != "" || status.Details == nil {
		return failure
	}
	for _, cause := range status.Details.Causes {
		if immutable.MatchString(cause.Message) {
			failure.Class, failure.Name = model.Immutable, serverPath(cause.Field)
			break
		}
	}
	return failure
}

func brokenReason(err error) string {
	if errors.Is(err, context.Canceled) {
		return "Canceled"
	}
	if broken, ok := errors.AsType[net.Error](err); ok && broken.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return "Timeout"
	}
	return "Connection"
}

// isIdentifier is needed because a webhook may put any text where a reason belongs.
func isIdentifier(text string) bool { return isPlain(text) && text[0] <= 'Z' }

func reason(status metav1.Status) string {
	if isIdentifier(string(status.Reason)) {
		return string(status.Reason)
	}
	// A webhook's denial often has only a code.
	if generic := apierrors.NewGenericServerResponse(int(status.Code), "", runtimeschema.GroupResource{}, "", "", 0, false).ErrStatus.Reason; generic != "" {
		return string(generic)
	}
	return "Unknown"
}

func causes(all []metav1.StatusCause) []model.FieldCause {
	var kept []model.FieldCause
	for _, c := range all[:min(len(all), maxCauses)] {
		cause := model.FieldCause{Field: serverPath(c.Field)}
		if isIdentifier(string(c.Type)) {
			cause.Type = string(c.Type)
		}
		if m := conflictManager.FindStringSubmatch(c.Message); m != nil && c.Type == metav1.CauseTypeFieldManagerConflict {
			cause.Manager = m[1]
		}
		if cause != (model.FieldCause{}) {
			kept = append(kept, cause)
		}
	}
	return kept
}
