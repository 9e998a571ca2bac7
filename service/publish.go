package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// ErrConflict means that a version was published before with other content.
var ErrConflict = errors.New("a checkpoint has changed without a new version")

// Publish tells Postern of the service's checkpoints, with the token from
// `postern publisher create`. Call it at every start: to repeat it is harmless.
// After ErrConflict the service refuses all calls, since it is not what was pinned.
func (s *Service) Publish(ctx context.Context, token string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	body, err := json.Marshal(map[string]any{"checkpoints": s.checkpoints})
	if err != nil {
		return err
	}
	address := strings.TrimSuffix(s.Postern, "/") + "/v1/services/" + url.PathEscape(s.Audience) + "/checkpoints"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	request.Header.Set("Content-Type", "application/json")
	response, err := cmp.Or(s.Client, http.DefaultClient).Do(request)
	if err != nil {
		return fmt.Errorf("publishing: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	var problem struct {
		Detail string `json:"detail"`
	}
	_ = json.UnmarshalRead(io.LimitReader(response.Body, 64<<10), &problem) // the status will do without it
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusConflict:
		s.conflict.Store(true)
		return fmt.Errorf("%w: %s", ErrConflict, problem.Detail)
	}
	return fmt.Errorf("publishing: Postern answered HTTP %d: %s", response.StatusCode, problem.Detail)
}
