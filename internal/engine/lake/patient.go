package lake

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/unjam-dev/unjam/internal/owner"
	"github.com/unjam-dev/unjam/internal/sys/awsclient"
)

const (
	restAttempts      = 6
	longestRetryAfter = 10 * time.Second
	maxRESTAnswer     = 1 << 30
)

// patientTransport gives the library's REST client what it lacks: a time limit, and retries. It
// sends a commit again only after a 429, which promises that nothing happened.
type patientTransport struct{ base http.RoundTripper }

func newPatientTransport() patientTransport {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.MaxIdleConnsPerHost = base.MaxIdleConns
	return patientTransport{base}
}

type statusKey struct{}

// noteStatus has a request leave the status of its answer, which the library keeps to itself. It stays zero if none came.
func noteStatus(ctx context.Context, status *int) context.Context {
	return context.WithValue(ctx, statusKey{}, status)
}

func (t patientTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	// A form asks for an OAuth token.
	harmless := request.Method == http.MethodGet || strings.HasSuffix(request.Header.Get("Content-Type"), "urlencoded")
	for try := 1; ; try++ {
		response, err := t.once(request)
		status, seconds := 0, 0
		if err == nil {
			status = response.StatusCode
			seconds, _ = strconv.Atoi(response.Header.Get("Retry-After"))
		}
		passing := status == http.StatusTooManyRequests || harmless && (err != nil || status/100 == 5 && status != http.StatusNotImplemented)
		if passing && try < restAttempts && owner.Pause(ctx, min(time.Duration(seconds)*time.Second, longestRetryAfter)) == nil && awsclient.Backoff(ctx, try) == nil {
			continue
		}
		if noted, wanted := ctx.Value(statusKey{}).(*int); wanted && (request.Method == http.MethodGet || !harmless) {
			*noted = status
		}
		switch {
		// The library would send the token after it, to any host.
		case status/100 == 3:
			return nil, fmt.Errorf("it answered %s, and redirects are not followed", response.Status)
		case err == nil && passing:
			return nil, fmt.Errorf("it answered %s %d times", response.Status, try)
		}
		return response, err
	}
}

// once reads the whole answer, so that one which breaks off is a failure of the request.
func (t patientTransport) once(original *http.Request) (_ *http.Response, err error) {
	ctx, cancel := context.WithTimeout(original.Context(), catalogPatience)
	defer cancel()
	request := original.Clone(ctx)
	// Files are reached with the usual AWS credentials, so the catalog need not issue any.
	if !strings.Contains(request.Header.Get("Authorization"), "x-iceberg-access-delegation") {
		request.Header.Del("X-Iceberg-Access-Delegation")
	}
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	response, err := t.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxRESTAnswer))
	if err != nil {
		return nil, err
	}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}
