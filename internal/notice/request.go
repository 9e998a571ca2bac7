package notice

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/internal/config"
)

// client follows no redirect, which would take a signed message elsewhere.
var client = &http.Client{
	Timeout:       15 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// slackText keeps a name from becoming a link or a mention.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (q queued) render(format, origin string) ([]byte, error) {
	n, err := q.notice()
	if err != nil {
		return nil, err
	}
	link := origin + n.Page
	if format == config.FormatSlack {
		return json.Marshal(map[string]any{"text": slackText.Replace(n.Text) + " <" + link + "|Open in Postern>", "unfurl_links": false})
	}
	data := map[string]string{"text": n.Text, "url": link}
	maps.Copy(data, n.Data)
	return json.Marshal(map[string]any{"type": n.Type, "timestamp": q.created.UTC(), "data": data}, json.Deterministic(true))
}

// sign makes the signature of the Standard Webhooks specification.
func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// send makes one attempt. Its error holds no part of the address but the host.
func (q queued) send(ctx context.Context, hook *config.Webhook, origin string) error {
	key, err := hook.Key()
	if err := errors.Join(err, hook.CheckURL()); err != nil {
		return err
	}
	body, err := q.render(hook.Format, origin)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if key != nil {
		timestamp := strconv.FormatInt(time.Now().Unix(), 10)
		request.Header.Set("Webhook-Id", q.id)
		request.Header.Set("Webhook-Timestamp", timestamp)
		request.Header.Set("Webhook-Signature", sign(key, q.id, timestamp, body))
	}
	response, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	} else if err != nil {
		return err
	}
	_ = response.Body.Close() // nothing of it is wanted
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}
