package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/reconciletrace/reconciletrace/internal/outcome"
	"github.com/reconciletrace/reconciletrace/model"
)

func (x *Exchange) readAnswer(code int, data []byte, err error) {
	if err != nil && !errors.Is(err, errTooLarge) {
		x.err = err // The client gets this error too, and learns nothing of its request.
		return
	}
	if err == nil && x.header.Get("Content-Encoding") != "" {
		data, err = inflate(x.header, data)
	}
	if code >= http.StatusMultipleChoices {
		x.err = x.failure(code, data)
		return
	}
	var obj *Object
	if err == nil && len(data) > 0 {
		obj, err = scan(mediaType(x.header), data)
	}
	switch {
	case err != nil:
		x.Undecoded = err
	case obj == nil:
	case obj.UID != "" && x.tap.Kinds.claim(&x.Request, obj):
		x.Got = obj
	default:
		x.other = obj
	}
}

func inflate(header http.Header, data []byte) ([]byte, error) {
	in, err := decompressed(header, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return readAll(in, 0)
}

// failure is the error that client-go would make of the answer.
func (x *Exchange) failure(code int, data []byte) error {
	var status metav1.Status
	if unmarshal(mediaType(x.header), data, &status) == nil && status.Status == metav1.StatusFailure {
		status.Code = int32(code) //nolint:gosec // It has three digits.
		return &apierrors.StatusError{ErrStatus: status}
	}
	return apierrors.NewGenericServerResponse(code, x.Verb, x.Resource.GroupResource(), x.Key.Name, string(data[:min(len(data), 2048)]), 0, true)
}

func unmarshal(media string, data []byte, into message) error {
	if media != runtime.ContentTypeProtobuf {
		return json.Unmarshal(data, into)
	}
	envelope, err := openEnvelope(data)
	if err != nil {
		return err
	}
	return into.Unmarshal(envelope.Raw)
}

// Err is the server's refusal, or why no answer came.
func (x *Exchange) Err() error { return x.err }

// Sent is the object in the request. For a patch it is the part that the patch states, which says
// what version it is locked to. It is nil for other requests, and for one of another kind.
func (x *Exchange) Sent() *Object {
	if x.sent != nil || len(x.body) == 0 {
		return x.sent
	}
	switch x.Verb {
	case model.Create, model.Update:
		obj, err := scan(x.contentType, x.body)
		if err != nil {
			x.Undecoded = cmp.Or(x.Undecoded, err)
		} else if x.tap.Kinds.claim(&x.Request, obj) {
			x.sent = obj
		}
	case model.Patch, model.Apply:
		if obj, err := scanJSON(x.body); err == nil {
			x.sent = obj
		}
	}
	return x.sent
}

// Call describes the request to the recorder, without a base.
func (x *Exchange) Call() outcome.Request {
	sent := x.Sent()
	req := outcome.Request{
		Verb: x.Verb, GVK: x.tap.Kinds.of(x.Resource), Key: x.Key, Subresource: x.Subresource,
		DryRun: x.DryRun(), Force: isTrue(x.query, "force"),
	}
	if x.IsWrite() {
		req.Manager = x.manager()
	}
	switch {
	case x.Verb == model.Delete || x.Verb == model.DeleteCollection:
		var options metav1.DeleteOptions
		if len(x.body) > 0 && unmarshal(x.contentType, x.body, &options) == nil {
			req.DryRun = req.DryRun || len(options.DryRun) > 0
			req.Locked = options.Preconditions != nil && options.Preconditions.ResourceVersion != nil
		}
	case sent == nil:
	case x.Verb == model.Create || x.Verb == model.Update:
		req.Object, req.Key.Name = sent.Decoded(), cmp.Or(req.Key.Name, sent.Name)
	default:
		req.Object = sent
	}
	return req
}

// Answer describes the answer to the recorder.
func (x *Exchange) Answer() outcome.Response {
	response := outcome.Response{Err: x.err}
	response.AuditID, response.Resource = x.header.Get("Audit-Id"), x.Resource.Resource
	warnings, _ := utilnet.ParseWarningHeaders(x.header["Warning"]) // It returns those that it can read.
	for _, warning := range warnings {
		response.Warnings = append(response.Warnings, warning.Text)
	}
	if apierrors.IsTooManyRequests(x.err) {
		response.TooMany = 1
	}
	if x.Verb == model.Patch || x.Verb == model.Apply {
		response.PatchType, response.Patch = types.PatchType(x.contentType), x.body
	}
	switch {
	case x.Verb == model.Delete: // It is answered with the object as it was, or with a Status.
		response.Removed = x.err == nil && (x.Got == nil || x.Got.DeletionTimestamp == nil)
	case x.Got != nil:
		response.Object = x.Got.Decoded()
	case x.other != nil:
		response.Version = x.other.ResourceVersion
	}
	return response
}
