package openapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"unicode/utf8"

	"github.com/postern/postern/internal/mcpwire"
	"github.com/postern/postern/internal/operation"
	"github.com/postern/postern/internal/payload"
	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/origin"
)

// inconclusive reports whether a write may have run although the status is not one of success. Proxies answer 502 to
// 504, or from 520 up, when they lose a request on its way. A 302 leads as often to a write's result as to a login page.
func inconclusive(status int) bool {
	return status == http.StatusFound || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout || status >= 520
}

// result gives the body of a success as it is, so that `output` names the service's own fields. Any other reply is
// an object with its status.
func result(response *origin.Response, writes bool, limit int) (target.Result, error) {
	status := response.Status
	if writes && inconclusive(status) {
		return target.Result{}, fmt.Errorf("the server answered HTTP %d, which does not say whether the call ran", status)
	}
	body, err := response.ReadAll(limit)
	if err != nil {
		return target.Result{}, err
	}
	if body = content(body, mcpwire.MediaType(response.Header.Get("Content-Type"))); len(body) > limit {
		return target.Result{}, target.ErrTooLarge
	} else if status/100 == 2 && body != nil {
		return target.Result{Body: body}, nil
	}
	out := strconv.AppendInt([]byte(`{"status":`), int64(status), 10)
	for _, header := range []string{"location", "retry-after"} {
		if value := response.Header.Get(header); value != "" {
			out = payload.AppendString(append(payload.AppendString(append(out, ','), header), ':'), value)
		}
	}
	if body != nil {
		out = append(append(out, `,"body":`...), body...)
	}
	out = append(out, '}')
	return target.Result{Body: out, Failed: status/100 != 2 && (!writes || status != http.StatusSeeOther)}, payload.Check(out)
}

// content gives a body as JSON: itself, a string, or base64 with its type. It is nil for an empty one.
func content(body []byte, mediaType string) []byte {
	if len(body) == 0 {
		return nil
	}
	if operation.IsJSON(mediaType) || mediaType == "" {
		if value := bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))); payload.Check(value) == nil {
			return value
		}
	}
	// Whatever its type: a download is often text under application/octet-stream, and base64 would hide it from the scrubber.
	if utf8.Valid(body) && bytes.IndexByte(body, 0) < 0 {
		return payload.AppendString(nil, string(body))
	}
	out := payload.AppendString([]byte(`{"mimeType":`), cmp.Or(mediaType, "application/octet-stream"))
	return append(base64.StdEncoding.AppendEncode(append(out, `,"blob":"`...), body), `"}`...)
}
