package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
	"github.com/reconciletrace/reconciletrace/reconcilers/manifests"
)

func TestAlertsFireWhenTheyShould(t *testing.T) {
	programs.Output(t, programs.In(programs.Root(), programs.Find(t, "promtool"), "test", "rules", "dashboards/alerts_test.yaml"))
}

func TestEveryQueryOnARealPrometheus(t *testing.T) {
	admin := startCluster(t, localcluster.Options{CRDs: manifests.CRDs()})
	runs := []struct {
		scenario string
		faulty   bool
	}{{"config-race", true}, {"config-race", false}, {"resize", true}}
	targets := []string{programs.FreeAddress(t), programs.FreeAddress(t), programs.FreeAddress(t)}
	p := startPrometheus(t, targets)
	for i, run := range runs {
		play(t, admin, run.scenario, fmt.Sprint("run", i), run.faulty, func(flags []string) (func() error, error) {
			flags = append(flags, "--metrics-bind-address="+targets[i], "--tracing-file="+filepath.Join(t.TempDir(), "spans"))
			programs.Start(t, as(t, admin, programs.Build(t, "operator"), flags...))
			// A rate shows only what happened between two scrapes.
			p.await(`up{instance="` + targets[i] + `"} == 1`)
			return func() error { return nil }, nil // It runs on, to be scraped.
		})
	}

	variables := strings.NewReplacer("$job", ".*", "$controller", ".*", "$__rate_interval", "5m", "$__range", "1h")
	for _, query := range dashboardQueries(t) {
		p.await(variables.Replace(query))
	}
	p.await(`increase(rtrace_conflicts_total{controller="instanceset", rival="kubelet"}[5m]) > 0`)
	p.await(`rtrace_metadata_patches_total{result="guarded"} > 0`)
	p.await(`ALERTS{alertname="ReconcileWritesDiscarded", alertstate="firing"}`)

	// A quiet alert shows nothing, so each must at least run, on metrics that exist.
	programs.Eventually(t, func() error {
		var loaded struct {
			Groups []struct {
				Rules []struct{ Name, Query, Health string }
			}
		}
		p.get("rules", &loaded)
		for _, rule := range loaded.Groups[0].Rules {
			if rule.Health != "ok" {
				return fmt.Errorf("%+v", rule)
			}
			for _, metric := range regexp.MustCompile(`rtrace_\w+`).FindAllString(rule.Query, -1) {
				p.await(metric)
			}
		}
		return nil
	})
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	programs.Must(t, json.Unmarshal([]byte(read(t, "dashboards/grafana.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			// The default would hide a misspelt metric.
			queries = append(queries, target.Expr, strings.ReplaceAll(target.Expr, " or vector(0)", ""))
		}
	}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, "count by ($2) ($1)"))
		}
	}
	if len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panel")
	}
	return slices.Compact(queries)
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(programs.Root(), path))
	programs.Must(t, err)
	return string(text)
}

type prometheus struct {
	t       *testing.T
	address string
}

// startPrometheus uses Compose's config, with other targets and a quicker pace.
func startPrometheus(t *testing.T, targets []string) prometheus {
	dir, p := t.TempDir(), prometheus{t, programs.FreeAddress(t)}
	config := strings.NewReplacer(
		"host.docker.internal:8080", strings.Join(targets, `", "`),
		"scrape_interval: 15s", "scrape_interval: 1s\n  evaluation_interval: 1s",
	).Replace(read(t, "deploy/compose/prometheus.yaml"))
	if !strings.Contains(config, targets[0]) {
		t.Fatalf("the target is no longer the expected one:\n%s", config)
	}
	programs.Must(t, os.Mkdir(filepath.Join(dir, "rules"), 0o700))
	programs.Must(t, os.WriteFile(filepath.Join(dir, "rules", "alerts.yaml"), []byte(read(t, "dashboards/alerts.yaml")), 0o600))
	programs.Must(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600))
	programs.Start(t, programs.In(dir, programs.Find(t, "prometheus"),
		"--config.file=config.yaml", "--storage.tsdb.path=data", "--web.listen-address="+p.address))
	programs.AwaitHTTP(t, "http://"+p.address+"/-/ready")
	return p
}

func (p prometheus) get(path string, data any) {
	p.t.Helper()
	response, err := http.Get("http://" + p.address + "/api/v1/" + path)
	programs.Must(p.t, err)
	defer response.Body.Close()
	answer := struct {
		Error string
		Data  any
	}{Data: data}
	programs.Must(p.t, json.NewDecoder(response.Body).Decode(&answer))
	if answer.Error != "" {
		p.t.Fatalf("%s: %s", path, answer.Error)
	}
}

// await waits until a query gives a number.
func (p prometheus) await(query string) {
	p.t.Helper()
	programs.Eventually(p.t, func() error {
		var data struct{ Result []struct{ Value [2]any } }
		p.get("query?query="+url.QueryEscape(query), &data)
		for _, series := range data.Result {
			if series.Value[1] != "NaN" {
				return nil
			}
		}
		return fmt.Errorf("no data for %s", query)
	})
}
