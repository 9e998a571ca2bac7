package evidence

import (
	"slices"
	"time"

	"github.com/postern/postern/internal/policy"
)

// Accounts looks an account up in the active revision. It gives nil for none.
type Accounts func(name string) *policy.Account

// Confirmation is the Stage of the vote of a requester's own person.
const Confirmation = -1

// Vote is one person's yes.
type Vote struct {
	Account   string    `json:"account"`
	Stage     int       `json:"stage"` // an index into Stages, or Confirmation
	Challenge string    `json:"challenge"`
	At        time.Time `json:"at"`
	Standing  *Standing `json:"standing,omitempty"` // the wider grant that they agreed to
}

// Stage is the quorums that are sought at the same time, from different people.
type Stage []policy.Stage

// Stages lays the approvals that several rules ask for side by side. One that
// another implies is left out, so that two rules which both call on finance
// need no more people than the stricter of them.
func Stages(need policy.Requirement) (stages []Stage) {
	left := slices.Clone(need.Approvals)
	for i := len(left) - 1; i >= 0; i-- {
		others := slices.Concat(left[:i], left[i+1:])
		if !(policy.Requirement{Approvals: left[i : i+1]}).Exceeds(policy.Requirement{Approvals: others}) {
			left = others
		}
	}
	for _, approval := range left {
		for i, quorum := range approval.Stages {
			if i == len(stages) {
				stages = append(stages, nil)
			}
			stages[i] = append(stages[i], quorum)
		}
	}
	return stages
}

// Seats is how many people the stage needs.
func (s Stage) Seats() (seats int) {
	for _, quorum := range s {
		seats += quorum.Quorum
	}
	return seats
}

func (s Stage) admits(who *policy.Account) bool {
	return slices.ContainsFunc(s, func(quorum policy.Stage) bool { return quorum.Admits(who) })
}

// fits says whether someone may be counted in a stage's quorum of this index.
type fits func(quorum int) bool

// voters returns those who voted in a stage, with their groups as they are now.
func (s Stage) voters(votes []Vote, index int, accounts Accounts) (people []fits) {
	for _, vote := range votes {
		if vote.Stage == index {
			who := accounts(vote.Account)
			people = append(people, func(q int) bool { return s[q].Admits(who) })
		}
	}
	return people
}

// seated returns how many of people can be counted at once when nobody is
// counted twice. It is a maximum matching: someone in two groups moves over to
// let another in, so the order in which people answer never matters.
func (s Stage) seated(people []fits) (count int) {
	holders := make([][]fits, len(s))
	var seat func(person fits, tried []bool) bool
	seat = func(person fits, tried []bool) bool {
		for q := range s {
			if tried[q] || !person(q) {
				continue
			}
			tried[q] = true
			if len(holders[q]) < s[q].Quorum {
				holders[q] = append(holders[q], person)
				return true
			}
			for i, holder := range holders[q] {
				if seat(holder, tried) {
					holders[q][i] = person
					return true
				}
			}
		}
		return false
	}
	for _, person := range people {
		if seat(person, make([]bool, len(s))) {
			count++
		}
	}
	return count
}

// awaited returns the first stage that is not complete, and those of its
// quorums in which one more vote would count. There are none once every stage
// is complete.
func (t *Terms) awaited(accounts Accounts) (index int, open Stage) {
	stages := Stages(t.Need)
	for index, stage := range stages {
		people := stage.voters(t.Votes, index, accounts)
		seated := stage.seated(people)
		for q := range stage {
			if stage.seated(append(people, func(other int) bool { return other == q })) > seated {
				open = append(open, stage[q])
			}
		}
		if open != nil {
			return index, open
		}
	}
	return len(stages), nil
}

func (t *Terms) awaitsConfirmation() bool {
	return t.Need.Confirm && !slices.ContainsFunc(t.Votes, func(v Vote) bool { return v.Stage == Confirmation })
}

// Decided reports whether everyone who must say yes has.
func (t *Terms) Decided(accounts Accounts) bool {
	_, open := t.awaited(accounts)
	return open == nil && !t.awaitsConfirmation()
}

// votesCount reports whether every vote would still be accepted.
func (t *Terms) votesCount(accounts Accounts) bool {
	for index, stage := range Stages(t.Need) {
		if people := stage.voters(t.Votes, index, accounts); stage.seated(people) < len(people) {
			return false
		}
	}
	return true
}
