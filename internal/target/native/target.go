// Package native reaches services that publish their own versioned checkpoints,
// and keeps what they publish.
package native

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/origin"
)

// Target is one native service.
type Target struct {
	Service  string
	Registry *Registry
	URL      *url.URL
	Client   *origin.Client
	Limit    int // bytes of a result
}

// Discover gives what the service has published. The service itself is not asked.
func (t *Target) Discover(ctx context.Context) (target.Offer, error) {
	published, err := t.Registry.Published(ctx, t.Service)
	return target.Offer{Checkpoints: published, Instance: t.URL.Host}, err
}

// Call posts the input to URL/NAME@VERSION.
func (t *Target) Call(ctx context.Context, r *target.Request) (target.Result, error) {
	path := strings.TrimSuffix(t.URL.EscapedPath(), "/") + "/" + r.Checkpoint.Key()
	if t.URL.RawQuery != "" {
		path += "?" + t.URL.RawQuery
	}
	response, err := t.Client.Do(ctx, &origin.Request{
		Method: http.MethodPost, Path: path, Body: r.Input, Repeatable: !r.Checkpoint.Writes(), Call: r,
		Header: []string{"Content-Type", "application/json", "Idempotency-Key", r.Command, "Traceparent", r.Traceparent},
	})
	if err != nil {
		return target.Result{}, err
	}
	defer response.Close()
	switch response.Status {
	case http.StatusOK, http.StatusUnprocessableEntity:
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusGone, http.StatusTooManyRequests:
		return target.Result{}, target.NotSent(fmt.Errorf("%w with HTTP %d", target.ErrTurnedAway, response.Status))
	default:
		return target.Result{}, fmt.Errorf("the service answered HTTP %d", response.Status)
	}
	body, err := response.ReadAll(t.Limit)
	if err == nil && payload.Check(body) != nil {
		err = errors.New("the service's answer is not valid JSON")
	}
	return target.Result{Body: body, Failed: response.Status != http.StatusOK}, err
}

// Close closes the connections.
func (t *Target) Close() error {
	t.Client.Close()
	return nil
}
