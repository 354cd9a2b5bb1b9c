package rules

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var blocked = rule.Rule{
	ID:    "blocked",
	Fault: "A rollout is stuck on another object, or has failed.",
	Evidence: `The operator follows each unfinished rollout down through its children, and through what its last reconcile
		read. The rollout is blocked where that chain has shown a failure for ten seconds, or has not moved for the whole
		patience. It is suspected where nothing is due and the controller watches nothing in the chain. The finding gives
		the chain, the reason at its end, and whether the controller will wake when that clears.`,
	Healthy:     `A slow Pod; a Job or a backup that is running; an object that is suspended, paused or scaled to zero.`,
	Fix:         `Mend the object at the end of the chain. Have the operator say in a condition what it waits for.`,
	Severity:    rule.Blocking,
	FromOutside: true,
	Fallback:    true,
	Check:       checkBlocked,
}

func isBlocked(report *model.Report, why rule.Stuck) bool {
	switch blocker := report.Standing.Blocker(); why {
	case rule.HasFailed, rule.KeepsFailing:
		return true
	case rule.Asleep, rule.OutOfPatience:
		return blocker.Object != nil && blocker.Condition != model.Cleared || report.Left == model.LeftDeleting
	}
	return false
}

func checkBlocked(facts *rule.Facts) (faults []*rule.Fault) {
	for _, reports := range facts.StuckReports(isBlocked) {
		report := series.Last(reports)
		s, why := report.Standing, facts.Stuck(report)
		f, blocker := rule.InReports(rule.Proven, reports...), s.Blocker()
		if why == rule.Asleep {
			f.Confidence = rule.Suspected
		}
		what := "has been blocked for " + words.Duration(f.Lost.Length())
		if sequel := words.Sequel(report); sequel != "" {
			what = "was blocked for " + words.Duration(f.Lost.Length())
			f.Detail("Afterwards", sequel)
		}
		if why == rule.HasFailed {
			what = "failed"
		}
		if blocker.Object == nil {
			blocker = model.Link{Object: report.Object, Reason: words.Unfinished(report)}
			f.Summary = fmt.Sprintf("The rollout %s: %s.", what, blocker.Reason)
		} else {
			f.Summary = fmt.Sprintf("The rollout %s on %s: %s.", what, blocker.Object, blocker.Reason)
			if s.Condition == model.Broken {
				f.Summary = fmt.Sprintf("The rollout failed (%s) on %s: %s.", s.Reason, blocker.Object, blocker.Reason)
			} else if report.Left != model.LeftChild {
				f.Detail("Unfinished", words.Unfinished(report))
			}
			f.Detail("Through", words.Chain(s.Chain[:len(s.Chain)-1]))
		}
		f.Detail("Next", words.Next(report))
		f.Variant, f.Fix = blocker.Object.Kind+words.Cause(blocker.Reason), unblock(blocker)
		if failed := series.Where(report.Rollout.Calls, (*model.Call).Troubled); blocker.Refusal && len(failed) > 0 {
			f.Site, f.Fix = series.Last(failed).Site, cmp.Or(remedy(series.Last(failed)), f.Fix)
		}
		if s.Wakes == model.Unwatched && s.Next == model.NextNothing {
			f.Fix += fmt.Sprintf(" Watch %s too, or the operator will not notice.", s.Chain[0].Object.Kind)
		}
		faults = append(faults, f)
	}
	return faults
}

// unblock knows the words of the kubelet, the scheduler and the workload controllers.
func unblock(blocker model.Link) string {
	fix := ""
	for _, known := range [][2]string{
		{"Image", "correct the image's name and tag, or give the Pod a pull secret for its registry."},
		{"OOMKilled", "raise the container's memory limit."},
		{"exited with", "read why the container exits: kubectl logs --previous."},
		{"CrashLoopBackOff", "read why the container exits: kubectl logs --previous."},
		{"Unschedulable", "lower the Pod's requests, loosen its selectors or bind its claims, or add a node that fits."},
		{"storage class", "create the storage class, or a volume that matches the claim."},
		{"BackoffLimitExceeded", "read the logs of the Job's Pods, then delete the Job so that it runs again."},
		{"finalizer", "find out why the finalizer's controller does not finish; remove the finalizer by hand only if that controller is gone."},
		{"cache hides it", "let the cache's selector match the object, or read it through the manager's APIReader."},
		{"not found", "create what is missing."},
		{"has seen it", "check that the cluster runs its controller manager, scheduler and kubelets."},
		{"terminal error", "correct the spec; nothing retries a terminal error."},
	} {
		if strings.Contains(blocker.Reason, known[0]) {
			fix = cmp.Or(fix, known[1])
		}
	}
	return cmp.Or(fix, fmt.Sprintf("see why with kubectl describe, and the Events of %s.", blocker.Object))
}
