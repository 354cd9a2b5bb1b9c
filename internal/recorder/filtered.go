package recorder

import (
	"context"
	"time"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/outcome"
	"github.com/reconciletrace/reconciletrace/internal/queuestate"
	"github.com/reconciletrace/reconciletrace/model"
)

const (
	// foldFiltered is how long an object's filtered events are gathered into one span. It also gives
	// our own write's response the time to explain its event.
	foldFiltered = time.Second
	// filteredPerSweep keeps the number of such spans from growing with the cluster's churn.
	filteredPerSweep = 1
)

// reportFiltered records up to limit of other writers' events that queued nothing.
func (c *Controller) reportFiltered(cutoff time.Time, limit int) (more bool) {
	for limit > 0 {
		var e *queuestate.Filtered
		if e, more = c.Queue.TakeFiltered(cutoff); e == nil {
			break
		}
		record := model.Filtered{Controller: c.name, Object: new(e.Object()), Why: e.Why, Version: e.New.GetResourceVersion(), Count: e.Count}
		if c.rec.judge.Log.Author(outcome.VersionID{UID: record.Object.UID, Version: record.Version}, e.Why == model.Removed) != nil {
			continue
		}
		if e.Old != nil {
			record.Changes = c.rec.judge.Between(record.Object.Kind, history.Version{Object: e.Old}, history.Version{Object: e.New})
		}
		c.rec.emit(context.Background(), &record, e.At, e.At, "")
		limit--
	}
	return more
}
