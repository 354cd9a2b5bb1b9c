package record

import (
	"fmt"
	"testing"
)

// workload is a Deployment or a StatefulSet. podSpec is further fields of its Pods, in YAML.
func workload(kind, namespace, name, image, podSpec string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: %[1]s
metadata: {namespace: %[2]s, name: %[3]s}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[3]s}}
  template:
    metadata: {labels: {app: %[3]s}}
    spec: {containers: [{name: app, image: %[4]q}], %[5]s}
`, kind, namespace, name, image, podSpec)
}

func TestAHealthyLifeOfTheControllerManager(t *testing.T) {
	w := newWorld(t)
	both := func(args ...string) {
		for _, name := range []string{"deployment/web", "statefulset/db"} {
			if len(args) > 0 {
				w.must("", append([]string{args[0], args[1], name}, args[2:]...)...)
			}
			w.must("", "rollout", "status", "--timeout=1m", name)
		}
	}
	w.must(workload("Deployment", "default", "web", "app:0s", "")+workload("StatefulSet", "default", "db", "app:0s", ""), "apply", "-f", "-")
	w.must("", "create", "service", "clusterip", "web", "--tcp=80")
	w.must("", "create", "service", "clusterip", "db", "--clusterip=None")
	both()
	both("set", "image", "app=app:1s")
	both("scale", "--replicas=4")
	both("rollout", "undo")
	both("scale", "--replicas=1")
	both("rollout", "restart")
	w.must("", "delete", "pod", "db-0", "--wait=false") // kubectl may take the replacement for it, and wait for ever.
	both()
	w.must("", "delete", "deployment/web", "statefulset/db", "service/web", "--cascade=foreground")
	w.stop()
	if rules, text := findings(t, w.file); len(rules) > 0 {
		t.Error(text)
	}
}
