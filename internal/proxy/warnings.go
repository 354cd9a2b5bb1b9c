package proxy

import (
	"cmp"

	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/readiness"
	"github.com/reconciletrace/reconciletrace/internal/wire"
)

// noteEvent keeps what a Warning Event says of its object. Events are not recorded as calls.
func (o *observer) noteEvent(event *wire.Object) {
	if event == nil || event.Kind != "Event" || event.MetadataOnly {
		return
	}
	fields := object.Of(event)
	if warning := readiness.Warning(fields); warning != "" {
		o.outside.Warn(cmp.Or(fields.Field("involvedObject").Field("uid").Text(), fields.Field("regarding").Field("uid").Text()), warning)
	}
}
