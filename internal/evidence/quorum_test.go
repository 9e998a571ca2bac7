package evidence

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern/postern/internal/policy"
)

// mostSeated tries every way to seat people.
func mostSeated(stage Stage, people []*policy.Account) int {
	if len(people) == 0 {
		return 0
	}
	most := mostSeated(stage, people[1:])
	for q, quorum := range stage {
		if quorum.Quorum > 0 && quorum.Admits(people[0]) {
			rest := slices.Clone(stage)
			rest[q].Quorum--
			most = max(most, 1+mostSeated(rest, people[1:]))
		}
	}
	return most
}

// Whatever the order of answers, a vote is taken exactly if it fills one more
// seat, and the stage is complete exactly if all can be filled by different people.
func TestVotesCountAsTheBestSeatingWould(t *testing.T) {
	groups := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 1, 3, rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		a := &Approval{State: Pending}
		for range rapid.IntRange(1, 3).Draw(t, "rules") {
			quorum := policy.Stage{Quorum: rapid.IntRange(1, 2).Draw(t, "quorum")}
			for _, group := range groups.Draw(t, "by") {
				quorum.By = append(quorum.By, "group:"+group)
			}
			a.Need.Approvals = append(a.Need.Approvals, policy.Approval{Stages: []policy.Stage{quorum}})
		}
		stage, known := Stages(a.Need)[0], map[string]*policy.Account{}
		accounts := func(name string) *policy.Account { return known[name] }
		var counted []*policy.Account
		for i, in := range rapid.SliceOfN(groups, 1, 6).Draw(t, "people") {
			who := &policy.Account{ID: fmt.Sprint("p", i), Groups: in}
			known[who.ID] = who
			_, err := a.Next(who, accounts)
			if helps := mostSeated(stage, append(counted, who)) > len(counted); helps != (err == nil) {
				t.Fatalf("%v helps: %v, but Next says %v", who, helps, err)
			} else if helps {
				counted, a.Votes = append(counted, who), append(a.Votes, Vote{Account: who.ID})
			}
			if _, err := a.Next(who, accounts); err == nil {
				t.Fatalf("%v may vote again", who)
			}
			if a.Decided(accounts) != (len(counted) == stage.Seats()) {
				t.Fatalf("decided with %d of %d", len(counted), stage.Seats())
			}
		}
		for _, rule := range a.Need.Approvals { // also those left out as implied
			if a.Decided(accounts) && mostSeated(rule.Stages, counted) < rule.Stages[0].Quorum {
				t.Fatalf("decided, but %v is not met", rule)
			}
		}
	})
}

func TestRulesThatCallOnOneGroupNeedOnlyTheLargerQuorum(t *testing.T) {
	finance := func(quorum int) policy.Approval {
		return policy.Approval{Stages: []policy.Stage{{By: []string{"group:finance"}, Quorum: quorum}}}
	}
	if seats := Stages(policy.Requirement{Approvals: []policy.Approval{finance(1), finance(2)}})[0].Seats(); seats != 2 {
		t.Fatalf("%d people are asked", seats)
	}
}
