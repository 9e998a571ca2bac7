package passkey

import (
	"context"
	"errors"
	"slices"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/policy"
)

// SignInVouched signs in someone for whom the identity provider has vouched, and stores that proof.
func (p *Party) SignInVouched(ctx context.Context, proof *evidence.Challenge) (cookie string, err error) {
	return p.signIn(ctx, &Proof{Challenge: proof}, nil)
}

// FirstCodeVouched is FirstCode for someone who has just authenticated at the provider.
func (p *Party) FirstCodeVouched(ctx context.Context, proof *evidence.Challenge) (string, error) {
	if !proof.Strength.Meets(policy.MFA) {
		return "", evidence.Refusal("the provider did not say that you used a second factor; sign in with one, or ask an admin for a code")
	}
	code, err := p.FirstCode(ctx, proof.Account, evidence.Actor(proof.Account))
	if errors.Is(err, ErrEnrolled) {
		err = evidence.Refusal("only a first passkey is enrolled this way; add another with a passkey of yours, or ask an admin for a code")
	}
	return code, err
}

// Strengthened returns a passkey's proof with what the provider said of the
// person's sign-in, if an approval asks for that. It is then as old as the sign-in.
func (p *Person) Strengthened(proof *evidence.Challenge, want []string) *evidence.Challenge {
	if !slices.Contains(want, p.ACR) {
		return proof
	}
	both := *proof
	both.ACR, both.Proven = []string{p.ACR}, p.Authenticated
	return &both
}
