package redact

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconciletrace/reconciletrace/model"
)

var (
	pods    = runtimeschema.GroupResource{Resource: "pods"}
	invalid = apierrors.NewInvalid(runtimeschema.GroupKind{Kind: "Pod"}, "db", field.ErrorList{field.Invalid(field.NewPath("spec", "x"), "<MARK>\n", "not MARK")})
	denied  = &apierrors.StatusError{ErrStatus: metav1.Status{Code: 400, Reason: "MARK is bad", Message: `admission webhook "w" denied the request: MARK`}}
	// wordless has none of the server's usual phrases.
	wordless = apierrors.NewBadRequest(`nobody would call a setting "MARK" and mean it`)
)

func TestFailure(t *testing.T) {
	for _, tt := range []struct {
		err  error
		want model.Failure
	}{
		{fmt.Errorf("wrapped: %w", invalid), model.Failure{Code: 422, Reason: "Invalid", Causes: []model.FieldCause{{Type: "FieldValueInvalid", Field: "spec.x"}}}},
		{denied, model.Failure{Code: 400, Reason: "BadRequest", Class: model.WebhookDenied, Name: "w"}},
		{apierrors.NewForbidden(pods, "db", errors.New(`User "u" cannot patch resource "pods/status" in API group ""`)), model.Failure{Code: 403, Reason: "Forbidden", Resource: "pods", RBAC: true, Class: model.NotPermitted, Verb: "patch"}},
		{apierrors.NewForbidden(pods, "db", errors.New("exceeded quota")), model.Failure{Code: 403, Reason: "Forbidden", Resource: "pods"}},
		{
			apierrors.NewApplyConflict([]metav1.StatusCause{{Type: metav1.CauseTypeFieldManagerConflict, Message: `conflict with "helm" using v1`, Field: `.spec.users[name="MARK"].role`}}, "MARK"),
			model.Failure{Code: 409, Reason: "Conflict", Causes: []model.FieldCause{{Type: "FieldManagerConflict", Field: "spec.users[*].role", Manager: "helm"}}},
		},
		{
			apierrors.NewForbidden(pods, "db", errors.New(`error looking up service account prod/agent: serviceaccount "agent" not found`)),
			model.Failure{Code: 403, Reason: "Forbidden", Resource: "pods", Class: model.Missing, Kind: "ServiceAccount", Name: "agent"},
		},
		{&url.Error{Err: context.Canceled}, model.Failure{Reason: "Canceled"}},
		{&url.Error{Err: context.DeadlineExceeded}, model.Failure{Reason: "Timeout"}},
		{io.ErrUnexpectedEOF, model.Failure{Reason: "Connection"}},
		{nil, model.Failure{}},
	} {
		if diff := cmp.Diff(tt.want, Failure(tt.err)); diff != "" {
			t.Errorf("%v:\n%s", tt.err, diff)
		}
	}
}

func disguises(t *testing.T, err *apierrors.StatusError) []error {
	asJSON, marshalErr := json.Marshal(err)
	if marshalErr != nil {
		t.Fatal(marshalErr)
	}
	all := []error{
		fmt.Errorf("mine: %w", errors.Join(io.EOF, apierrors.NewNotFound(pods, "a"), err)),
		fmt.Errorf("mine: %w", utilerrors.NewAggregate([]error{io.EOF, err})),
		fmt.Errorf("mine: %s", asJSON),
		fmt.Errorf("mine: %+v", err.ErrStatus),
		fmt.Errorf("mine: %v", &err.ErrStatus),
		fmt.Errorf("mine: %q", fmt.Sprintf("%q", err)),
		fmt.Errorf("mine: %s", err.Error()[:len(err.Error())-3]),
	}
	for _, verb := range []string{"%w", "%v", "%s", "%q", "%+v", "%#v"} {
		all = append(all, fmt.Errorf("mine: "+verb, err), fmt.Errorf("mine: "+verb, fmt.Errorf("inner: %w", err)))
	}
	return all
}

func TestMessageHoldsNoAPIText(t *testing.T) {
	for _, tt := range []struct {
		err  *apierrors.StatusError
		seen []error
	}{{invalid, []error{invalid}}, {denied, []error{denied}}, {wordless, []error{invalid, wordless}}, {invalid, nil}, {denied, []error{invalid}}} {
		for _, err := range disguises(t, tt.err) {
			if got := (Filter{}).Message(err, tt.seen); strings.Contains(got, "MARK") || !strings.HasPrefix(got, "mine: ") {
				t.Errorf("with %d seen, %q became %q", len(tt.seen), err, got)
			}
		}
	}
}

func TestMessageKeepsTheOperatorsWords(t *testing.T) {
	err := fmt.Errorf("the config is invalid: %s, giving up", invalid.Error())
	if got, want := (Filter{}).Message(err, []error{invalid}), "the config is invalid: [Invalid (spec.x FieldValueInvalid)], giving up"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := (Filter{}).Message(errors.New(strings.Repeat("é\xff", 9999)), nil); len(got) > maxMessage+len("…") || !utf8.ValidString(got) {
		t.Errorf("out of bounds: %q", got)
	}
}

func TestWarning(t *testing.T) {
	const deprecated = "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"
	for text, want := range map[string]string{
		`unknown field "spec.items[0].x"`: `unknown field "spec.items[0].x"`,
		deprecated:                        deprecated,
		`spec.containers[0].env[1]: hides previous definition of "MARK"`: "spec.containers[0].env[1]: …",
		`would violate PodSecurity "restricted:latest": MARK`:            `would violate PodSecurity "restricted:latest" …`,
		"the password MARK is weak":                                      "…",
	} {
		if got := Warning(text); got != want {
			t.Errorf("Warning(%q) = %q, want %q", text, got, want)
		}
	}
}
