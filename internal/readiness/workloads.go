package readiness

import (
	"cmp"
	"fmt"

	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/redact"
	"github.com/reconciletrace/reconciletrace/model"
)

// observed reports whether a workload's controller has seen its generation.
func (s *Status) observed(status object.Value) bool {
	switch observed := status.Field("observedGeneration").Int(); {
	case observed == 0 && status.Field("readyReplicas").Int()+status.Field("numberReady").Int() > 0:
		return true // A test has filled in the counts, and no more.
	case observed == 0:
		s.set(model.Unattended, "no controller has seen it")
	case observed < s.Generation:
		s.behind(observed)
	}
	return s.Condition == ""
}

// short gives "2 of 3 ready", or nothing where there are enough.
func short(have, want int64, what string) string {
	if have >= want {
		return ""
	}
	return fmt.Sprintf("%d of %d %s", have, want, what)
}

func (s *Status) waitFor(shortfalls ...string) {
	if reason := join(shortfalls...); reason != "" {
		s.set(model.Waiting, reason)
	}
}

func (s *Status) noteReplicaFailure(all conditions) {
	if c := all.find("ReplicaFailure"); c.holds() && s.Condition == model.Waiting {
		s.set(model.Failing, s.Reason+"; cannot make Pods: "+cmp.Or(redact.Cause(c.message), redact.Word(c.reason)))
	}
}

func deployment(s *Status, obj object.Value) {
	spec, status := obj.Field("spec"), obj.Field("status")
	if spec.Field("paused").IsTrue() || !s.observed(status) {
		return
	}
	want, updated, all := spec.Field("replicas").IntOr(1), status.Field("updatedReplicas").Int(), conditionsOf(status)
	old := ""
	if n := status.Field("replicas").Int() - updated; n > 0 {
		old = fmt.Sprintf("%d old left", n)
	}
	s.waitFor(short(status.Field("availableReplicas").Int(), max(want, updated), "available"), short(updated, want, "updated"), old)
	s.noteReplicaFailure(all)
	progress := all.find("Progressing")
	if s.Wants = progress.message; progress.reason == "ProgressDeadlineExceeded" && s.Condition != "" {
		s.set(model.Broken, "ProgressDeadlineExceeded, "+s.Reason)
	}
}

func statefulSet(s *Status, obj object.Value) {
	spec, status := obj.Field("spec"), obj.Field("status")
	if !s.observed(status) {
		return
	}
	want, strategy := spec.Field("replicas").IntOr(1), spec.Field("updateStrategy")
	s.Wants = status.Field("updateRevision").Text()
	toUpdate := want - strategy.Field("rollingUpdate").Field("partition").Int()
	if strategy.Field("type").Text() == "OnDelete" || s.Wants == "" {
		toUpdate = 0
	}
	s.waitFor(short(status.Field("readyReplicas").Int(), want, "ready"), short(status.Field("updatedReplicas").Int(), toUpdate, "updated"))
}

func daemonSet(s *Status, obj object.Value) {
	status := obj.Field("status")
	if !s.observed(status) {
		return
	}
	want := status.Field("desiredNumberScheduled").Int()
	toUpdate := want
	if obj.Field("spec").Field("updateStrategy").Field("type").Text() == "OnDelete" {
		toUpdate = 0
	}
	s.waitFor(short(status.Field("numberAvailable").Int(), want, "available"), short(status.Field("updatedNumberScheduled").Int(), toUpdate, "updated"))
}

func replicaSet(s *Status, obj object.Value) {
	if status := obj.Field("status"); s.observed(status) {
		s.waitFor(short(status.Field("availableReplicas").Int(), obj.Field("spec").Field("replicas").IntOr(1), "available"))
		s.noteReplicaFailure(conditionsOf(status))
	}
}

func job(s *Status, obj object.Value) {
	spec, status := obj.Field("spec"), obj.Field("status")
	all, active, succeeded := conditionsOf(status), status.Field("active").Int(), status.Field("succeeded").Int()
	switch failed := all.find("Failed"); {
	case all.find("Complete").holds(), spec.Field("suspend").IsTrue():
	case failed.holds():
		s.set(model.Broken, withReason("failed", failed.reason))
	case active > 0:
		s.set(model.Running, fmt.Sprintf("%d active, %d of %d complete", active, succeeded, spec.Field("completions").IntOr(1)))
	case !status.Field("startTime").Exists():
		s.set(model.Unattended, "no controller has seen it")
	default:
		s.set(model.Waiting, fmt.Sprintf("none active, %d of %d complete", succeeded, spec.Field("completions").IntOr(1)))
	}
}

func claim(s *Status, obj object.Value) {
	switch obj.Field("status").Field("phase").Text() {
	case "Pending":
		class := obj.Field("spec").Field("storageClassName").Text()
		if s.set(model.Waiting, "Pending, with no storage class"); class != "" {
			s.Reason = "Pending, storage class " + redact.Name(class)
		}
	case "Lost":
		s.set(model.Broken, "its volume is lost")
	}
}

func service(s *Status, obj object.Value) {
	if s.Silent = true; obj.Field("spec").Field("type").Text() != "LoadBalancer" {
		return
	}
	for range obj.Field("status").Field("loadBalancer").Field("ingress").Items() {
		return
	}
	s.Reason = "its load balancer has no address"
}
