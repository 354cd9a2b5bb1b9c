package manual

import (
	"regexp"
	"strings"
	"testing"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
)

func goList(t *testing.T, args ...string) []string {
	return strings.Fields(programs.Output(t, programs.In(programs.Root(), "go", append([]string{"list"}, args...)...)))
}

func TestBuiltInRulesUseOnlyThePublicSurface(t *testing.T) {
	for _, path := range goList(t, "-f", `{{join .Imports " "}}`, "./diagnose/rules") {
		if strings.Contains(path, "/internal/") {
			t.Errorf("the rules import %s", path)
		}
	}
}

func TestNoPublicSignatureShowsAnInternalType(t *testing.T) {
	for _, path := range goList(t, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...") {
		if strings.Contains(path, "/internal/") {
			continue
		}
		// In go doc, prose is indented with spaces or starts a line, and a comment follows "//".
		declarations := regexp.MustCompile(`(?m)^(?:func |type |var |const |\t)[^/\n]*`).FindAllString(programs.Output(t, programs.In(programs.Root(), "go", "doc", "-all", path)), -1)
		for _, imported := range goList(t, "-f", `{{join .Imports " "}}`, path) {
			use := regexp.MustCompile(`\b` + imported[strings.LastIndex(imported, "/")+1:] + `\.[A-Z]`)
			for _, line := range declarations {
				if strings.Contains(imported, "/internal/") && use.MatchString(line) {
					t.Errorf("%s shows %s: %s", path, imported, line)
				}
			}
		}
	}
}
