package setup

import (
	"context"
	"errors"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/passkey"
)

// enrol leads to the first passkey. A code is shown only to a person at a
// terminal: whatever runs `init --yes` may be an agent, or keep a log.
func (s *session) enrol(ctx context.Context) error {
	s.Say("\nRisky calls wait until you confirm them with a passkey, which no agent can do for you.")
	if s.Confirm == nil {
		s.Say("To enrol one, run: postern account enrol me")
		return nil
	}
	code, err := admin.Enrol(ctx, s.home, s.Operator, "me")
	if errors.Is(err, passkey.ErrEnrolled) { // in a store left by an earlier set-up
		s.Say("Account %s.", err)
		return nil
	}
	if err == nil {
		s.Say("\n    %s\n\nFor a new code, run: postern account enrol me", code)
	}
	return err
}
