package readiness

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/redact"
	"github.com/reconciletrace/reconciletrace/model"
)

func pod(s *Status, obj object.Value) {
	spec, status := obj.Field("spec"), obj.Field("status")
	phase, all := status.Field("phase").Text(), conditionsOf(status)
	ready, scheduled := all.find("Ready"), all.find("PodScheduled")
	switch {
	case phase == "Succeeded", ready.holds() && phase != "Failed":
		return
	case phase == "", phase == "Running" && len(all) == 0:
		s.Silent = true // A cache's transform has stripped what would tell.
		return
	}
	failure, starting := containers(status)
	switch {
	case phase == "Failed":
		s.set(model.Broken, join(withReason("Failed", status.Field("reason").Text()), failure))
	case failure != "":
		s.set(model.Failing, failure)
	case scheduled.reason == "Unschedulable":
		// After its first sentence the scheduler says why preemption would not help.
		why, _, _ := strings.Cut(strings.ReplaceAll(scheduled.message, "(s)", "s"), ". ")
		s.set(model.Failing, join("Unschedulable", strings.TrimSuffix(redact.Filter{}.Text(why), ".")))
	case len(all) == 0:
		s.set(model.Unattended, "Pending, and no scheduler or kubelet has seen it")
	case scheduled.status == "False":
		s.set(model.Waiting, withReason("not scheduled", scheduled.reason))
	case phase == "Running" && cmp.Or(spec.Field("restartPolicy").Text(), "Always") != "Always":
		s.set(model.Running, "Running")
	default:
		s.set(model.Waiting, cmp.Or(starting, withReason(cmp.Or(redact.Word(phase), "Unknown")+", not ready", ready.reason)))
	}
	for volume := range spec.Field("volumes").Items() {
		if name := volume.Field("persistentVolumeClaim").Field("claimName").Text(); name != "" && phase == "Pending" {
			s.Claims = append(s.Claims, name)
		}
	}
}

// containers gives the first container's failure, and the first reason for which one has yet to start.
func containers(status object.Value) (failure, starting string) {
	for _, list := range []string{"initContainerStatuses", "containerStatuses"} {
		for container := range status.Field(list).Items() {
			state := container.Field("state")
			waiting, ended := state.Field("waiting"), state.Field("terminated")
			switch reason := redact.Word(waiting.Field("reason").Text()); {
			case container.Field("ready").IsTrue():
			case reason == "ContainerCreating", reason == "PodInitializing":
				starting = cmp.Or(starting, reason)
			case strings.Contains(reason, "Image"):
				return join(reason, strings.TrimSuffix("image "+redact.Image(container.Field("image").Text()), "image ")), ""
			case reason != "":
				return join(reason, redact.Cause(waiting.Field("message").Text()), exit(container, container.Field("lastState").Field("terminated"))), ""
			case ended.Field("exitCode").Int() != 0:
				return exit(container, ended), ""
			}
		}
	}
	return "", starting
}

func exit(container, terminated object.Value) string {
	if !terminated.Exists() {
		return ""
	}
	text := fmt.Sprintf("container %s exited with %d", redact.Name(container.Field("name").Text()), terminated.Field("exitCode").Int())
	if reason := terminated.Field("reason").Text(); reason != "Error" {
		return withReason(text, reason)
	}
	return text
}
