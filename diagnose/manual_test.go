package diagnose_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var rewrite = flag.Bool("update", false, "rewrite the rules in docs/rules.md")

func TestManualIsCurrent(t *testing.T) {
	const page, marker = "../docs/rules.md", "<!-- The rest is written from the rules' own text by: go test ./diagnose -run Manual -update -->\n"
	current, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(current), marker)

	var want strings.Builder
	want.WriteString(introduction + marker + "\n| Rule | The fault | Works with `rtrace record` |\n|---|---|---|\n")
	for _, rule := range diagnose.Rules() {
		fmt.Fprintf(&want, "| [`%s`](#%[1]s) | %s | %s |\n", rule.ID, rule.Fault, map[bool]string{true: "yes", false: "no"}[rule.FromOutside])
	}
	for _, rule := range diagnose.Rules() {
		fmt.Fprintf(&want, "\n### %s\n\n%s\n", rule.ID, rule.Fault)
		for _, section := range rule.Sections() {
			fmt.Fprintf(&want, "\n%s\n", terminal.Style{Width: 100}.Wrap("**"+section.Label+".** "+section.Text, 0))
		}
	}
	switch {
	case *rewrite:
		if err := os.WriteFile(page, []byte(want.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	case want.String() != string(current):
		t.Errorf("%s is out of date; run go test ./diagnose -run Manual -update", page)
	}
}
