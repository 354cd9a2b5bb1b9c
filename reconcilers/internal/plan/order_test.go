package plan

import (
	"strconv"
	"strings"
	"testing"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

func TestNext(t *testing.T) {
	roles := []api.Role{{Name: "n"}, {Name: "f", Voter: true}, {Name: "l", Voter: true}}
	// A member is its role (non-voter, follower, leader, or - for none), then * if outdated and ! if busy.
	tests := map[string]struct {
		members        string
		plan           api.MemberPlan
		maxUnavailable int32
		want           string
	}{
		"highest ordinal first":          {"-* -* -*", "", 0, "2"},
		"lowest role first":              {"f* n* f* l*", "", 9, "1 2 0 3"},
		"nothing outdated":               {"f f l", "", 1, ""},
		"budget":                         {"l* f* f* f*", api.Parallel, 2, "3 2"},
		"a busy member uses the budget":  {"l* f* f!", "", 1, ""},
		"and counts once":                {"l* f* f* f*!", "", 2, "3 2"},
		"a broken member may be mended":  {"l* f*! f!", "", 1, "1"},
		"serial":                         {"l* f* f*", api.Serial, 3, "2"},
		"serial waits":                   {"l* f* f!", api.Serial, 3, ""},
		"non-voters first":               {"l* f* f* f* f* n* n*", api.BestEffortParallel, 9, "6 5"},
		"a stage waits for the last":     {"l* f* f* f* f* n! n", api.BestEffortParallel, 9, ""},
		"half the followers":             {"l* f* f* f* f* n n", api.BestEffortParallel, 9, "4 3"},
		"a restarted one has no role":    {"l* f* f* -! f n n", api.BestEffortParallel, 9, ""},
		"the rest":                       {"l* f* f* f f n n", api.BestEffortParallel, 9, "2 1"},
		"the leader":                     {"l* f f f f n n", api.BestEffortParallel, 9, "0"},
		"stages keep to the budget, too": {"l* f* f* f* f*", api.BestEffortParallel, 1, "4"},
		"one follower before the leader": {"f* l*", api.BestEffortParallel, 9, "0"},
	}
	for name, test := range tests {
		var members []Member
		for i, m := range strings.Fields(test.members) {
			members = append(members, Member{Name: strconv.Itoa(i), Role: m[:1], Outdated: strings.Contains(m, "*"), Busy: strings.Contains(m, "!")})
		}
		next := Next(members, api.InstanceSetSpec{MemberPlan: test.plan, MaxUnavailable: test.maxUnavailable}, roles)
		if got := strings.Join(next, " "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
