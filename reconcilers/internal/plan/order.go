package plan

import (
	"cmp"
	"slices"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

// Member is an Active member as the rollout sees it.
type Member struct {
	Name, Role string
	// Outdated is true where the member has yet to be handed the current spec.
	Outdated bool
	// Busy is true where it is unavailable, or was handed a spec and has not converged.
	Busy bool
}

// Next names the members to update now, in order. members are in order of ordinal.
func Next(members []Member, spec api.InstanceSetSpec, roles []api.Role) []string {
	rank := func(m Member) int { // -1 for no role
		return slices.IndexFunc(roles, func(role api.Role) bool { return role.Name == m.Role })
	}
	members = slices.Clone(members)
	slices.Reverse(members)
	slices.SortStableFunc(members, func(a, b Member) int { return cmp.Compare(rank(a), rank(b)) })

	budget, stages := int(max(spec.MaxUnavailable, 1)), make([]int, len(members))
	switch spec.MemberPlan {
	case api.Serial:
		budget = 1
	case api.BestEffortParallel:
		stages = quorumStages(members, rank, roles)
	}
	open := lastStage
	for i, m := range members {
		if m.Busy {
			budget--
		}
		if m.Busy || m.Outdated {
			open = min(open, stages[i])
		}
	}

	var next []string
	for i, m := range members {
		switch {
		case !m.Outdated:
		case m.Busy: // It is counted already, and the update may be what mends it.
			next = append(next, m.Name)
		case budget > 0 && stages[i] == open:
			budget--
			next = append(next, m.Name)
		}
	}
	return next
}

// The stages of BestEffortParallel.
const (
	nonVoters = iota
	someFollowers
	otherFollowers
	lastStage
)

func quorumStages(members []Member, rank func(Member) int, roles []api.Role) []int {
	stages := make([]int, len(members))
	var followers []int
	for i, m := range members {
		switch r := rank(m); {
		case r >= 0 && r == len(roles)-1:
			stages[i] = lastStage
		case r >= 0 && roles[r].Voter:
			stages[i] = otherFollowers
			followers = append(followers, i)
		default:
			stages[i] = nonVoters
		}
	}
	for _, i := range followers[:len(followers)/2] {
		stages[i] = someFollowers
	}
	return stages
}
