package words

import (
	"testing"
	"time"
)

func TestWords(t *testing.T) {
	for _, tc := range []struct{ got, want string }{
		{Duration(1234567 * time.Nanosecond), "1.23ms"},
		{Duration(999 * time.Nanosecond), "999ns"},
		{Duration(61500 * time.Millisecond), "1m2s"},
		{Count(1, "write"), "1 write"},
		{Count(2, "Patch"), "2 Patches"},
		{Count(0, "retry"), "0 retries"},
		{Count(3, "key"), "3 keys"},
	} {
		if tc.got != tc.want {
			t.Errorf("got %q, want %q", tc.got, tc.want)
		}
	}
}
