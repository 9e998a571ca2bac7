package command_test

import (
	"testing"
	"time"

	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

// Two requests resume one pending command on one node. The first one's commit has an unknown fate, so it takes its
// admission back. That must not free the key of the second, which is being sent.
func TestAnOutcomeEndsOnlyItsOwnAdmission(t *testing.T) {
	s, _ := testenv.Open(t)
	now := time.Now()
	unknown := command.Command{ID: command.NewID(now), Node: "node", Writes: true, Status: command.Running, Expires: now.Add(time.Hour)}
	sent := unknown
	sent.Expires = sent.Expires.Add(time.Millisecond)
	var withdrawn, finished bool
	err := s.Write(t.Context(), func(tx *store.Tx) (err error) {
		if err := command.Save(tx, &sent); err != nil {
			return err
		}
		unknown.Status, sent.Status = command.Refused, command.Succeeded
		if withdrawn, err = command.Finish(tx, &unknown); err == nil {
			finished, err = command.Finish(tx, &sent)
		}
		return err
	})
	if err != nil || withdrawn || !finished {
		t.Fatalf("withdrawn: %v, finished: %v, error: %v", withdrawn, finished, err)
	}
}
