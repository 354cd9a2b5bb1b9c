package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
)

const (
	racing  = "../../collector/testdata/format-1/before.jsonl.gz"
	patched = "../../collector/testdata/format-1/after.jsonl.gz"

	foreignSpan = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"5b8efff798038103d269b633813fc60c","spanId":"eee19b7ec3c1b174",` +
		`"name":"GET /","startTimeUnixNano":"1700000000000000000","endTimeUnixNano":"1700000001000000000"}]}]}]}`
)

func TestDiagnoseAndExplain(t *testing.T) {
	for _, tc := range []struct {
		args   string
		status int
		want   string
	}{
		{"diagnose " + racing, 1, "lost-race (proven)  Pod default/db-"},
		{"diagnose " + patched, 0, "No findings"},
		{"diagnose --object pod/db-0 " + racing, 1, "Pod default/db-0, controller"},
		{"diagnose --ignore lost-race,hot-loop " + racing, 0, "The filters hide findings of lost-race"},
		{"diagnose --fail-on waste " + racing, 1, "lost-race (proven)"},
		{"diagnose --fail-on harmful " + racing, 1, "[harmful]"},
		{"diagnose --fail-on blocking " + racing, 0, "[harmful]"},
		{"diagnose --fail-on bad " + racing, 2, "want blocking, harmful or waste"},
		{"report -o - --ignore lost-race " + racing, 0, "The filters hide findings of lost-race"},
		{"report -o - --rule lost " + racing, 2, `no rule "lost"`},
		{"diagnose --rule hot-loop " + racing, 0, "No findings"},
		{"diagnose --format json " + patched, 0, `"findings": []`},
		{"diagnose --rule lost " + racing, 2, `no rule "lost"; the rules are`},
		{"diagnose --object a/b/c/d " + racing, 2, "is not KIND/[NAMESPACE/]NAME"},
		{"diagnose --explain hot-loop", 0, "volatile field"},
		{"diagnose -", 2, "1 span, and none came from a controller"},
		{"diagnose", 2, "needs a SOURCE"},
		{"explain --object INSTANCESET/db " + racing, 0, `conflict, lost to "kubelet" (status)`},
		{"explain --object pod/default/db-0 --format json " + patched, 0, `"waitingFor": []`},
		{"explain --object pod/bd-0 " + racing, 2, "the nearest are Pod/default/db-0"},
		{"explain --object pod/db-0 -", 2, "none came from a controller"},
		{"explain " + racing, 2, "needs a SOURCE and an object"},
	} {
		var out strings.Builder
		status := Run(t.Context(), strings.Fields(tc.args), strings.NewReader(foreignSpan), &out, &out)
		if status != tc.status || !strings.Contains(out.String(), tc.want) || strings.Contains(out.String(), "\x1b") {
			t.Errorf("rtrace %s: status %d, want %d and %q in plain text:\n%s", tc.args, status, tc.status, tc.want, &out)
		}
	}
}

func TestDiagnoseJSON(t *testing.T) {
	var out bytes.Buffer
	Run(t.Context(), []string{"diagnose", "--format", "json", racing}, nil, &out, io.Discard)
	var document struct {
		Spans    int
		Findings []struct {
			Rule, Confidence, Controller, Summary, Fix string
			Object                                     map[string]string
			Evidence                                   []map[string]string
		}
	}
	if err := json.Unmarshal(out.Bytes(), &document); err != nil || document.Spans == 0 || len(document.Findings) != 1 {
		t.Fatalf("%v in:\n%s", err, &out)
	}
	f := document.Findings[0]
	got := fmt.Sprintln(f.Rule, f.Confidence, f.Controller, f.Object["kind"], f.Object["namespace"], len(f.Evidence[0]["traceId"]), len(f.Evidence[0]["spanId"]))
	if want := "lost-race proven instanceset Pod default 32 16\n"; got != want || f.Summary == "" || f.Fix == "" {
		t.Errorf("got %q, want %q, in:\n%s", got, want, &out)
	}
}
