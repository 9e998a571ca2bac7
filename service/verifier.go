package service

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// keysAge is how long a withdrawn key can still be trusted.
	keysAge = time.Minute
	// fetchPause keeps tokens with made-up key ids from flooding Postern.
	fetchPause = time.Second
)

// Verifier checks the assertions of one service. It is safe for concurrent use, and must not be copied.
type Verifier struct {
	Postern  string       // its base URL, such as https://postern.example
	Audience string       // this service's name in postern.yaml
	Client   *http.Client // for the keys; nil for the default
	// Spend reports whether an assertion's id is new, and remembers it until it expires. If nil, this process
	// remembers. A service with several replicas, or one that must refuse a replay after a restart, keeps them in its database.
	Spend func(ctx context.Context, id string, expires time.Time) (fresh bool, err error)

	keys     atomic.Pointer[keySet]
	fetching sync.Mutex

	mu      sync.Mutex
	spent   map[string]time.Time
	sweepAt int // the size of spent at which the expired are dropped
}

type keySet struct {
	byID    map[string]ed25519.PublicKey
	fetched time.Time
	err     error
}

// Verify accepts an assertion once, for a call of the checkpoint called name (such as "refund") with this JSON input.
func (v *Verifier) Verify(ctx context.Context, token, name string, input []byte) (*Assertion, error) {
	a, err := ParseAssertion(token, v.Audience, time.Now(), func(id string) (ed25519.PublicKey, error) { return v.key(ctx, id) })
	if err != nil {
		return nil, err
	}
	if a.Name() != name || !a.Covers(input) {
		return nil, ErrInput
	}
	spend, expires := v.Spend, time.Unix(a.Expires, 0)
	if spend == nil {
		spend = v.remember
	}
	switch fresh, err := spend(ctx, a.ID, expires); {
	case err != nil:
		return nil, err
	case !fresh:
		return nil, ErrReplayed
	case !time.Now().Before(expires): // its first use may have been forgotten meanwhile
		return nil, ErrExpired
	}
	return a, nil
}

func (v *Verifier) remember(_ context.Context, id string, expires time.Time) (bool, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, used := v.spent[id]; used {
		return false, nil
	}
	if v.spent == nil {
		v.spent = map[string]time.Time{}
	}
	if len(v.spent) >= v.sweepAt {
		now := time.Now()
		maps.DeleteFunc(v.spent, func(_ string, until time.Time) bool { return now.After(until) })
		v.sweepAt = 2*len(v.spent) + 1024
	}
	v.spent[id] = expires
	return true, nil
}

func (v *Verifier) key(ctx context.Context, id string) (ed25519.PublicKey, error) {
	if set := v.keys.Load(); set != nil && set.byID[id] != nil && time.Since(set.fetched) < keysAge {
		return set.byID[id], nil
	}
	v.fetching.Lock()
	defer v.fetching.Unlock()
	set := v.keys.Load()
	if set == nil || time.Since(set.fetched) >= fetchPause {
		byID, err := v.fetch(context.WithoutCancel(ctx)) // others share the answer
		if err != nil && set != nil && set.byID[id] == nil && time.Since(set.fetched) < keysAge {
			return nil, err // the keys at hand still serve
		}
		set = &keySet{byID, time.Now(), err}
		v.keys.Store(set)
	}
	return set.byID[id], set.err
}

func (v *Verifier) fetch(ctx context.Context) (map[string]ed25519.PublicKey, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(v.Postern, "/")+KeysPath, nil)
	if err != nil {
		return nil, err
	}
	response, err := cmp.Or(v.Client, http.DefaultClient).Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered HTTP %d", request.URL, response.StatusCode)
	}
	var published struct {
		Keys []struct {
			ID string `json:"kid"`
			X  string `json:"x"`
		} `json:"keys"`
	}
	if err := json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), &published); err != nil {
		return nil, err
	}
	byID := map[string]ed25519.PublicKey{}
	for _, key := range published.Keys {
		if byID[key.ID], err = encoding.DecodeString(key.X); err != nil {
			return nil, err
		}
	}
	return byID, nil
}
