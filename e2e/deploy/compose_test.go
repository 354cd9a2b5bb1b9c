package deploy

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
)

func TestComposeFile(t *testing.T) {
	var project struct {
		Services map[string]struct {
			Image, User string
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
			Volumes []struct{ Type, Source string }
		}
	}
	config := programs.In(programs.Root(), programs.Find(t, "docker-compose"), "--file", "deploy/compose.yaml", "config", "--format", "json")
	programs.Must(t, json.Unmarshal([]byte(programs.Output(t, config)), &project))
	for _, name := range []string{"jaeger", "prometheus", "grafana"} {
		service := project.Services[name]
		if !pinned.MatchString(service.Image) || service.User == "" || service.User == "0" {
			t.Errorf("%s runs %q as user %q", name, service.Image, service.User)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s listens on %q", name, port.HostIP)
			}
		}
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); err != nil && volume.Type == "bind" {
				t.Error(err)
			}
		}
	}
}
