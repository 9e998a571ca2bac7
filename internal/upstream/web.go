package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/internet"
)

const requestTime = 15 * time.Second

func (s *Service) web() *http.Client {
	return &http.Client{Transport: guarded{s}, Timeout: requestTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// guarded makes requests to addresses that the service may have chosen.
type guarded struct{ *Service }

func (s guarded) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := s.secure(r.URL); err != nil {
		return nil, err
	}
	var dialer net.Dialer
	// No connection is used twice, so the transport never replays a request.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, DialContext: dialer.DialContext}
	if strings.EqualFold(r.URL.Host, s.URL.Host) {
		transport.TLSClientConfig = s.TLS.Clone()
	}
	host, own := r.URL.Hostname(), s.URL.Hostname()
	trusted := s.Issuer+s.TokenURL != "" || strings.EqualFold(host, own) || config.IsLoopback(host) && config.IsLoopback(own)
	if proxy, _ := transport.Proxy(r); !trusted && proxy == nil {
		dialer.Control = internet.Only
	}
	response, err := transport.RoundTrip(r)
	if errors.Is(err, internet.ErrPrivate) {
		err = errors.New("the service points to a private address; if that is your authorization server, name it as the issuer")
	}
	return response, err
}

func (s *Service) secure(u *url.URL) error {
	if u.Scheme == "https" || u.Scheme == "http" && (s.AllowHTTP || config.IsLoopback(u.Hostname())) {
		return nil
	}
	return errors.New("the authorization server's address is not https")
}

// fetch gets a JSON document, or posts body if there is one. The headers come also with an error status.
func (s *Service) fetch(ctx context.Context, address, contentType string, body io.Reader, into any) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, body)
	if err != nil {
		return nil, err
	}
	if request.Header.Set("Accept", "application/json"); body != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", contentType)
	}
	response, err := s.web().Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s answered HTTP %d", request.URL.Redacted(), response.StatusCode)
	} else if into != nil && json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), into) != nil {
		err = fmt.Errorf("%s did not answer with the JSON expected", request.URL.Redacted())
	}
	return response.Header, err
}
