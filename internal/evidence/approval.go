package evidence

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/store"
)

// State is where an approval is in its life. It goes from Pending to Approved
// to Used, or at any point before that to another end. An end is final.
type State string

// The states of an approval.
const (
	Pending     State = "pending"
	Approved    State = "approved"
	Used        State = "used" // its command was admitted
	Rejected    State = "rejected"
	Revoked     State = "revoked"     // a person took it back
	Cancelled   State = "cancelled"   // its agent withdrew the command
	Invalidated State = "invalidated" // something that it binds has changed
	Expired     State = "expired"
)

// Open reports whether the approval's command can still run.
func (s State) Open() bool { return s == Pending || s == Approved }

// Code is what the command of an approval that ended this way is refused with.
func (s State) Code() string {
	if s == Cancelled || s == Expired {
		return string(s)
	}
	return "approval_" + string(s)
}

// Approval is people's decision on one command.
type Approval struct {
	ID      string
	State   State
	Reason  string // a stable code for why it was invalidated
	Created time.Time
	Expires time.Time
	Terms
}

// Terms are the sealed part of an approval.
type Terms struct {
	Binding
	Need     policy.Requirement `json:"need"`
	Declared string             `json:"declared"` // the client's own name for itself, unverified
	Trace    string             `json:"trace"`
	Risk     string             `json:"risk"`
	Summary  string             `json:"summary"`   // from the pinned template; holds the agent's text
	Logged   string             `json:"logged"`    // its first resource, in the form that may be kept in clear
	OnLabels bool               `json:"on_labels"` // the decision to ask looked at what its agent has read
	Votes    []Vote             `json:"votes"`
	StepUp   bool               `json:"step_up"`  // the requester's person must authenticate
	EndedBy  string             `json:"ended_by"` // the account that rejected or revoked it
	Note     string             `json:"note"`     // their reason, for the agent
}

// ApprovalOf returns the id of a command's approval. A command has at most one.
func ApprovalOf(commandID string) string { return "apr_" + strings.TrimPrefix(commandID, "cmd_") }

func commandOf(approval string) string { return "cmd_" + strings.TrimPrefix(approval, "apr_") }

// Page is the path of an approval's review page.
func Page(id string) string { return "/console/approvals/" + id }

const selectApprovals = `SELECT id, state, reason, created, expires, terms FROM approvals `

// approvals reads rows as they stand at now.
func (l *Ledger) approvals(now time.Time) func(*sql.Rows, error) ([]*Approval, error) {
	return store.Collect(func(row store.Row) (*Approval, error) {
		var (
			a                Approval
			created, expires int64
			terms            []byte
		)
		if err := row.Scan(&a.ID, (*string)(&a.State), &a.Reason, &created, &expires, &terms); err != nil {
			return nil, err
		}
		a.Created, a.Expires = time.UnixMilli(created), time.UnixMilli(expires)
		if a.State.Open() && !now.Before(a.Expires) {
			a.State = Expired
		}
		return &a, l.unseal(a.ID, terms, &a.Terms)
	})
}

// Get returns the approval with this id, or nil.
func (l *Ledger) Get(ctx context.Context, id string) (*Approval, error) {
	if !command.IsID(commandOf(id)) {
		return nil, nil
	}
	return first(l.approvals(time.Now())(l.store.Query(ctx, selectApprovals+`WHERE id = $1`, id)))
}

// Load is Get inside a transaction.
func (l *Ledger) Load(tx *store.Tx, id string) (*Approval, error) {
	return first(l.approvals(tx.Now())(tx.Query(selectApprovals+`WHERE id = $1`, id)))
}

// OpenFor returns the ids of a session's open approvals for the call with this digest and path.
func (l *Ledger) OpenFor(tx *store.Tx, session, digest string, path []string) (ids []string, err error) {
	open, err := l.approvals(tx.Now())(tx.Query(selectApprovals+`WHERE session = $1 AND digest = $2 AND ended = 0`, session, digest))
	for _, a := range open {
		if slices.Equal(a.Path, path) {
			ids = append(ids, a.ID)
		}
	}
	return ids, err
}

const selectInput = `SELECT input FROM approval_inputs WHERE approval = $1`

// Input returns the bytes that are sent if an approval's command runs.
func (l *Ledger) Input(ctx context.Context, id string) ([]byte, error) {
	return l.input(id, l.store.QueryRow(ctx, selectInput, id))
}

func (l *Ledger) input(id string, row store.Row) (sealed []byte, err error) {
	if err := row.Scan(&sealed); err != nil {
		return nil, err
	}
	return l.keys.Open("approval input "+id, sealed)
}

// save stores an open approval, and whom it waits for.
func (l *Ledger) save(tx *store.Tx, a *Approval, accounts Accounts) error {
	terms, err := l.seal(a.ID, &a.Terms)
	if err != nil {
		return err
	}
	saved, err := tx.Exec(`INSERT INTO approvals (id, session, account, agent, digest, state, created, expires, terms)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, expires = excluded.expires, terms = excluded.terms WHERE approvals.ended = 0`,
		a.ID, a.Session, a.Account, a.Agent, a.Digest, string(a.State), a.Created.UnixMilli(), a.Expires.UnixMilli(), terms)
	if err != nil {
		return err
	}
	if saved == 0 {
		return errors.New("approval " + a.ID + " has ended")
	}
	return setWaits(tx, a, accounts)
}

func (a *Approval) record(tx *store.Tx, r *audit.Record) {
	r.Approval, r.Command, r.Trace, r.Checkpoint, r.Digest = a.ID, a.Command, a.Trace, a.Checkpoint, a.Digest
	r.Account, r.Agent, r.Delegation, r.Session = a.Account, a.Agent, a.Delegation, a.Session
	audit.Done(tx, r)
}

// End ends an approval that is open, and does nothing to any other. Unless it
// was used, its command is refused and that command's grant revoked. A standing
// grant outlives a command that was merely not wanted any more.
func End(tx *store.Tx, id string, as State, reason, actor string) error {
	entry := audit.Record{Approval: id, Command: commandOf(id), Actor: actor}
	var expires int64
	err := tx.QueryRow(`SELECT session, account, agent, digest, expires FROM approvals WHERE id = $1 AND ended = 0`, id).
		Scan(&entry.Session, &entry.Account, &entry.Agent, &entry.Digest, &expires)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	if expires <= tx.Now().UnixMilli() {
		as, reason, entry.Actor = Expired, "", ""
	}
	if _, err := tx.Exec(`UPDATE approvals SET state = $1, reason = $2, ended = $3 WHERE id = $4`, string(as), reason, tx.Now().UnixMilli(), id); err != nil {
		return err
	}
	if _, err := tx.Exec(`DELETE FROM approval_waits WHERE approval = $1`, id); err != nil {
		return err
	}
	which := `approval = $1`
	if as == Used || as == Cancelled || as == Expired {
		which += ` AND NOT standing`
	}
	if err := revokeGrants(tx, which, id, as.Code(), entry.Actor); err != nil || as == Used {
		return err
	}
	entry.Action, entry.Reason = "approval."+string(as), reason
	audit.Done(tx, &entry)
	return command.Withdraw(tx, entry.Command, as.Code())
}
