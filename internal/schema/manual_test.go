package schema

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualNamesEveryAttribute(t *testing.T) {
	manual, err := os.ReadFile("../../docs/trace.md")
	if err != nil {
		t.Fatal(err)
	}
	for spanType, layout := range layouts {
		for _, place := range layout.places {
			if !strings.Contains(string(manual), "`"+place.key+"`") {
				t.Errorf("docs/trace.md does not name %s, of a %s span", place.key, spanType)
			}
		}
	}
}
