package rules

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var notWatching = rule.Rule{
	ID:    "not-watching",
	Fault: "A controller never started, or its watch is refused or keeps failing.",
	Evidence: `A controller starts only once each of its informers has listed, and an informer whose watch is refused later
		serves an ever older cache. The operator reports each such failure. It counts where it outlasts a burst, or the
		informer had still not listed at shutdown. The finding gives the kind, the refusal, since when, and the RBAC rule to add.`,
	Healthy:  `A standby replica; a relist after 410 Gone; an API server that restarts.`,
	Fix:      `Grant "get", "list" and "watch" on every kind that a controller watches or reads from the cache, and install its CRD first.`,
	Severity: rule.Blocking,
	Check:    checkNotWatching,
}

const (
	// outage is longer than an API server takes to restart.
	outage = 2 * time.Minute
	// longestRelist is the most that an informer waits between attempts.
	longestRelist = time.Minute
)

func checkNotWatching(facts *rule.Facts) (faults []*rule.Fault) {
	type streak struct {
		process *model.Process
		kind    model.Object
		start   model.Time
	}
	for _, reports := range series.GroupBy(facts.Recording.WatchFailures, func(w *model.WatchFailure) streak { return streak{w.Process, *w.Object, w.Start} }) {
		last := series.Last(reports)
		if confidence := judgeWatch(last); confidence != "" && (last.Declared || last.Synced) { // A read's own informer makes a stall.
			faults = append(faults, unwatched(facts, last, confidence))
		}
	}
	return faults
}

func judgeWatch(w *model.WatchFailure) rule.Confidence {
	code := w.Failure.Code
	unreachable := w.Failure.Reason == "Connection" || w.Failure.Reason == "Timeout" || code == http.StatusTooManyRequests || code > http.StatusInternalServerError
	switch stopped := w.Process.Stopped; {
	case w.Duration() >= outage, !unreachable && (w.Duration() >= rule.Lasting || w.Stopped):
		return rule.Proven
	case !unreachable && w.Synced && w.Count > 1 && stopped != 0 && stopped.Sub(w.End) < min(longestRelist, again*w.Duration()):
		return rule.Suspected
	}
	return ""
}

func unwatched(facts *rule.Facts, w *model.WatchFailure, confidence rule.Confidence) *rule.Fault {
	controllers := w.Controllers
	if started := w.Process.Started; len(controllers) == 0 && started != nil {
		controllers = series.Where(started.Controllers, func(name string) bool {
			return w.Synced || !slices.ContainsFunc(facts.Recording.Keys, func(k *model.Key) bool { return k.Process == w.Process && k.Controller == name })
		})
	}
	f := rule.On(confidence, cmp.Or(append(series.First(controllers, 1), "")[0], w.Process.Service), w.Object)
	f.Cite(&w.Span)
	f.Count, f.Wide, f.Accomplices, f.During.To = int(w.Count), true, controllers, max(w.End.Add(longestRelist), f.During.To)
	effect := "A controller cannot start, because its informer cannot list"
	if w.Synced {
		effect = "The cache is stale and no event arrives, because the informer can no longer watch"
	}
	f.Summary = fmt.Sprintf("%s %s: %s.", effect, w.Object.Kind, words.Refusal(w.Failure))
	f.Detail("Since", fmt.Sprintf("%s, %s", w.Start.UTC().Format(time.TimeOnly+" UTC"), words.Count(w.Count, "attempt")))
	if len(controllers) > 1 {
		f.Detail("Controllers", words.Some(controllers))
	}
	switch failure := w.Failure; {
	case failure.RBAC:
		f.Fix = fmt.Sprintf(`add to the operator's Role: {apiGroups: [%q], resources: [%q], verbs: ["get", "list", "watch"]}. A cache over all namespaces needs a ClusterRole.`,
			w.Object.Group, failure.Resource)
	case failure.Reason == "NoKindMatch", failure.Code == http.StatusNotFound:
		f.Fix = "install the CRD of " + w.Object.Kind + ", in the version that the operator asks for."
	case failure.Reason == "Undecodable":
		f.Fix = "one stored " + w.Object.Kind + " does not fit the operator's Go type, which fails the whole list; the operator's log names the field."
	default:
		f.Fix = "let the operator reach the API server, and check any conversion webhook of the kind."
	}
	return f
}
