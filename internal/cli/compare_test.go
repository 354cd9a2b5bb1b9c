package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCompareAndReport(t *testing.T) {
	const before, after = "../../collector/testdata/format-1/before.jsonl.gz", "../../collector/testdata/format-1/after.jsonl.gz"
	dir := t.TempDir()
	save := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	packed, _ := os.ReadFile(before)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := io.ReadAll(unpacked)
	lines := strings.SplitAfter(string(text), "\n")
	lines[len(lines)/2] = ""
	gappy := save("gappy", strings.Join(lines, ""))
	unrelated := save("unrelated", strings.NewReplacer("InstanceSet", "Widget", "OpsRequest", "Gadget").Replace(string(text)))
	foreign := save("foreign", `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"0102030405060708090a0b0c0d0e0f10","spanId":"0102030405060708"}]}]}]}`)
	page := filepath.Join(dir, "page.html")

	const gate = "--fail-on-regression"
	for _, tc := range []struct {
		args           []string
		status         int
		stdout, stderr string
	}{
		{[]string{"compare", before, after, gate}, 0, "× sooner", ""},
		{[]string{"compare", after, after, gate}, 0, "no clear change", ""},
		{[]string{"compare", after, before}, 0, "× slower", ""},
		{[]string{"compare", after, before, gate}, 1, "× slower", ""},
		{[]string{"compare", after, "-", gate, "--format", "json"}, 1, `"verdict": "worse"`, ""},
		{[]string{"compare", after, gappy}, 0, "no verdict (gaps)", ""},
		{[]string{"compare", after, gappy, gate}, 2, `There are gaps in "after"`, "spans are missing"},
		{[]string{"compare", after, unrelated, gate}, 2, "only after", "no kind of convergence is in both"},
		{[]string{"compare", after, foreign}, 2, "", "came from a controller"},
		{[]string{"compare", before}, 2, "", "two sources"},
		{[]string{"compare", "-", "-"}, 2, "", "only one side"},
		{[]string{"compare", before, after, "--format", "yaml"}, 2, "", "text or json"},
		{[]string{"compare", before, after, "--html", page}, 0, "× sooner", "Wrote " + page},
		{[]string{"report", before, "-o", "-", "--jaeger", "https://traces.example"}, 0, `href="https://traces.example/trace/`, ""},
		{[]string{"report", foreign, "-o", page}, 0, "", "none came from a controller"},
		{[]string{"report", gappy, "-o", gappy}, 2, "", "would overwrite the recording"},
	} {
		var stdout, stderr strings.Builder
		status := Run(t.Context(), tc.args, bytes.NewReader(text), &stdout, &stderr)
		has := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
		if status != tc.status || !has(stdout.String(), tc.stdout) || !has(stderr.String(), tc.stderr) {
			t.Errorf("%q: status %d, want %d\nstdout, want %q: %.2000s\nstderr, want %q: %s", tc.args, status, tc.status, tc.stdout, &stdout, tc.stderr, &stderr)
		}
		if tc.args[len(tc.args)-1] == "json" && !json.Valid([]byte(stdout.String())) {
			t.Errorf("%q: not JSON: %s", tc.args, &stdout)
		}
	}
}
