package terminal

import (
	"bytes"
	"testing"
)

func TestText(t *testing.T) {
	for _, tc := range []struct{ got, want string }{
		{Escape(`annotations["größe"] 日本`), `annotations["größe"] 日本`},
		{Escape("a\x1b[2J\r\nb\u009b\u202e\xff"), `a\x1b[2J\r\nb\u009b\u202e` + "\ufffd"},
		{Style{Color: true}.Red("x"), "\x1b[31mx\x1b[0m"},
		{For(&bytes.Buffer{}).Red("x"), "x"},
		{Style{Width: 32}.Wrap("one two three four five six seven eight", 2), "one two three four five six\n  seven eight"},
	} {
		if tc.got != tc.want {
			t.Errorf("got %q, want %q", tc.got, tc.want)
		}
	}
}
