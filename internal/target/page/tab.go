package page

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
)

// Why a tab does not take a call.
var (
	ErrNoTab      = errors.New("no tab is connected")
	ErrReadOnly   = errors.New("the connection is for reading only")
	ErrNotOffered = errors.New("the tab does not offer this now")
	ErrRedefined  = errors.New("the tab's definition differs from the pinned one")
	ErrNotShown   = errors.New("the tab is not showing this record")
	// ErrChanged comes with target.ErrNotSent: by the time the call arrived, the page was no longer as Postern knew it.
	ErrChanged = errors.New("the page turned the call away")
)

// liveTabs selects the tabs that can take a call, given the time and the oldest beat of a living node.
const liveTabs = `FROM page_connections c JOIN page_tabs t ON t.connection = c.id JOIN nodes n ON n.id = t.node
	WHERE c.ended = 0 AND c.expires > $1 AND n.seen > $2 AND t.offer IS NOT NULL`

// Tab is a connected page as the store knows it. Nil stands for none.
type Tab struct {
	target.Tab
	readOnly     bool
	offer, shown []byte
}

// Find returns the tab that takes a delegation's calls to a service: the one that its person turned to last.
func (h *Hub) Find(ctx context.Context, delegation, service string, settings *config.Page) (*Tab, error) {
	t, now := new(Tab), time.Now()
	var origin string
	err := h.store.QueryRow(ctx, `SELECT t.id, t.node, c.origin, c.read_only, t.offer, t.shown `+liveTabs+
		` AND c.delegation = $3 AND c.service = $4 ORDER BY t.used DESC LIMIT 1`,
		now.UnixMilli(), now.Add(-silence).UnixMilli(), delegation, service).Scan(&t.ID, &t.Node, &origin, &t.readOnly, &t.offer, &t.shown)
	if errors.Is(err, sql.ErrNoRows) || err == nil && !slices.Contains(settings.Origins, origin) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if t.offer, err = h.keys.Open("page offer "+t.ID, t.offer); err != nil {
		return nil, err
	}
	t.Serial = text(t.offer, "serial")
	t.shown, err = h.keys.Open("page records "+t.ID, t.shown)
	return t, err
}

// Offers says why the tab cannot take a checkpoint, if so. Listing and calling both ask it.
func (t *Tab) Offers(c *catalog.Checkpoint) error {
	if t == nil {
		return ErrNoTab
	}
	switch live := text(payload.Get(t.offer, "fingerprints"), c.Name); {
	case t.readOnly && c.Writes():
		return ErrReadOnly
	case live == "":
		return ErrNotOffered
	case live != c.Fingerprint:
		return ErrRedefined
	}
	return nil
}

// Exposure returns what the tab itself lets an agent see, which may be less than was pinned.
func (t *Tab) Exposure() (*disclosure.Exposure, error) {
	var declared Declared
	if err := json.Unmarshal(payload.Get(t.offer, "declared"), &declared); err != nil {
		return nil, err
	}
	return declared.exposure()
}

// Takes is Offers for one input, which must name a record that the tab is showing.
func (t *Tab) Takes(c *catalog.Checkpoint, input []byte) error {
	collection, argument, named := recordOf(c)
	if err := t.Offers(c); err != nil || !named {
		return err
	}
	raw := payload.Get(input, argument)
	wanted, quoted := payload.String(raw)
	if !quoted {
		wanted = string(raw)
	}
	for shown := range payload.Elements(payload.Get(t.shown, collection)) {
		if id, _ := payload.String(shown); id == wanted && raw != nil {
			return nil
		}
	}
	return ErrNotShown
}
