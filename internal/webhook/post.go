package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/queue"
	"github.com/millrace-io/millrace/internal/tracing"
)

// maxAnswerBytes is how much of an answer is read so as to keep its connection.
const maxAnswerBytes = 64 << 10

// sign is the Standard Webhooks signature.
func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// post returns nil if the receiver took the message. Its error goes into logs and
// dead letters, so it has neither the URL's path nor anything that the receiver said.
func post(ctx context.Context, via http.RoundTripper, to catalog.Webhook, id string, d queue.Delivery) error {
	ctx, cancel := context.WithTimeout(ctx, to.Timeout)
	defer cancel()
	key, badSecret := queue.SigningKey(to.Secret)
	request, badURL := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(d.Value))
	if badSecret != nil || badURL != nil {
		return errors.New("the webhook's URL or secret is not valid")
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header = describe(d)
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	if len(key) > 0 {
		request.Header.Set("Webhook-Signature", sign(key, id, timestamp, d.Value))
	}
	response, err := via.RoundTrip(request)
	if err != nil {
		return explain(ctx, err, to.Timeout)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // the status has decided
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %d", response.StatusCode)
	}
	return nil
}

func explain(ctx context.Context, err error, timeout time.Duration) error {
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("the webhook did not answer within %s", timeout)
	case strings.Contains(err.Error(), "malformed"): // net/http quotes what it could not parse
		return errors.New("the webhook did not answer in HTTP")
	}
	return fmt.Errorf("cannot reach the webhook: %w", err)
}

// describe percent-encodes whatever a publisher chose, so that it cannot shape the request.
func describe(d queue.Delivery) http.Header {
	header := http.Header{"User-Agent": {"Millrace"}, "Content-Type": {"application/octet-stream"}}
	if d.ContentType != "" && !strings.ContainsFunc(d.ContentType, func(r rune) bool { return r < ' ' || r > '~' }) {
		header.Set("Content-Type", d.ContentType)
	}
	for name, value := range map[string]string{
		"Topic": d.Topic, "Partition": fmt.Sprint(d.Receipt.Partition.Index), "Offset": fmt.Sprint(d.Receipt.Offset),
		"Deliveries": fmt.Sprint(d.Deliveries), "Timestamp": fmt.Sprint(d.Timestamp),
		"Key": string(d.Key), "Id": d.ID, "Reply-To": d.ReplyTo, "Correlation-Id": d.CorrelationID,
	} {
		if value != "" {
			header.Set("Millrace-"+name, url.PathEscape(value))
		}
	}
	for _, h := range d.Headers {
		header.Add("Millrace-Header", strings.ReplaceAll(url.PathEscape(h.Name), "=", "%3D")+"="+url.PathEscape(string(h.Value)))
	}
	tracing.ToHTTP(d.Message, header)
	return header
}
