package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/reconciletrace/reconciletrace/internal/rollout"
	"github.com/reconciletrace/reconciletrace/model"
)

// maxNamespaces bounds the load on the API server.
const maxNamespaces = 50

// Continue carries the chain of each unfinished rollout on in the cluster. It adds a report to those
// of which it learns more, and returns these.
func Continue(ctx context.Context, config *rest.Config, recording *model.Recording) (added []*model.Report, err error) {
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	note := func(text string) { recording.Notes = append(recording.Notes, text) }
	namespaces, skipped := map[string]*namespace{}, 0
	for _, report := range recording.Unfinished() {
		end := cmp.Or(report.Standing.Blocker().Object, report.Object)
		if blocker := report.Standing.Blocker(); end.UID == "" || end.Namespace == "" || blocker.Refusal || blocker.Condition == model.Cleared {
			continue
		}
		if namespaces[end.Namespace] == nil && len(namespaces) == maxNamespaces {
			skipped++
			continue
		} else if namespaces[end.Namespace] == nil {
			namespaces[end.Namespace] = newNamespace(ctx, api, end.Namespace, note)
		}
		if longer := lengthen(report, end, namespaces[end.Namespace]); longer != nil {
			report.Rollout.Reports, added = append(report.Rollout.Reports, longer), append(added, longer)
		}
	}
	if skipped > 0 {
		note(fmt.Sprintf("--cluster looks into %d namespaces at most, which left out %d rollouts", maxNamespaces, skipped))
	}
	return added, ctx.Err()
}

func lengthen(report *model.Report, end *model.Object, n *namespace) *model.Report {
	found := (&rollout.Config{Cluster: n, Warning: n.warning}).Below(*end)
	if len(found) == 0 {
		return nil
	}
	standing := *report.Standing
	switch known := standing.Chain; {
	case len(known) > 0 && found[0].Reason != "":
		standing.Chain = slices.Concat(known[:len(known)-1], found)
	case len(found) > 1:
		standing.Chain = slices.Concat(known, found[1:])
	case len(known) == 0 && found[0].Condition.IsFailure():
		standing.Condition, standing.Reason = found[0].Condition, found[0].Reason
	default:
		return nil
	}
	// A snapshot does not show since when. The failure has stood for as long as nothing has moved, if its object is that old.
	if i := slices.IndexFunc(found, func(l model.Link) bool { return l.Condition.IsFailure() }); i >= 0 {
		failing := found[i].Object
		if obj, _ := n.Current(kschema.GroupKind{Group: failing.Group, Kind: failing.Kind}, types.NamespacedName{Name: failing.Name}); obj != nil {
			standing.Failing = max(standing.Failing, min(standing.Still, time.Since(obj.GetCreationTimestamp().Time)))
		}
	}
	longer := *report
	longer.Standing, longer.Parent = &standing, cmp.Or(report.Parent, report.ID)
	longer.Start, longer.End = report.End.Add(time.Microsecond), report.End.Add(time.Microsecond)
	_, _ = rand.Read(longer.ID[:]) // It never fails.
	return &longer
}
