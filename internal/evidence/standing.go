package evidence

import (
	"slices"
	"time"

	"github.com/postern/postern/internal/resource"
)

// Briefly is how long a standing grant lasts unless it is for the session.
const Briefly = 15 * time.Minute

// Standing is the scope of a grant that covers more than one command.
type Standing struct {
	Checkpoints []string `json:"checkpoints"` // exact versions
	Subtree     string   `json:"subtree"`     // this resource and all below it
	Session     bool     `json:"session"`     // lasts for the session, not just Briefly
}

// within compares exactly, as every rule that allows does.
func (s *Standing) covers(b *Binding) bool {
	return slices.Contains(s.Checkpoints, b.Checkpoint) && len(b.Resources) > 0 &&
		!slices.ContainsFunc(b.Resources, func(r resource.Resource) bool {
			// What the data-flow baseline holds goes only to the very destination that was trusted.
			return !resource.Under(r.ID, s.Subtree) || b.Reads != "" && (r.Subtree || r.ID != s.Subtree)
		})
}

// agreed returns the widest standing scope that every voter agreed to, or nil.
// Each one's subtree holds the approval's resources, so they are nested.
func agreed(votes []Vote) *Standing {
	if len(votes) == 0 || slices.ContainsFunc(votes, func(v Vote) bool { return v.Standing == nil }) {
		return nil
	}
	all := *votes[0].Standing
	for _, vote := range votes {
		theirs := vote.Standing
		all.Checkpoints = slices.DeleteFunc(slices.Clone(all.Checkpoints), func(ref string) bool { return !slices.Contains(theirs.Checkpoints, ref) })
		all.Session = all.Session && theirs.Session
		if resource.Under(theirs.Subtree, all.Subtree) {
			all.Subtree = theirs.Subtree
		}
	}
	if len(all.Checkpoints) == 0 {
		return nil
	}
	return &all
}
