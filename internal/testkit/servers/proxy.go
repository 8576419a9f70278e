package servers

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/unjam-dev/unjam/internal/testkit"
)

// Mishap is what a Proxy does to one request.
type Mishap string

// The mishaps. The zero value passes a request on.
const (
	DropRequest Mishap = "drop the request"
	DropAnswer  Mishap = "drop the answer"
	CutAnswer   Mishap = "cut the answer short"
	DelayAnswer Mishap = "delay the answer"
	// Repeat sends the request twice, and passes on the second answer.
	Repeat Mishap = "repeat the request"
	// Withhold hangs up, and keeps the request until Deliver.
	Withhold Mishap = "withhold the request"
	// Echo passes the request on, and sends it again at Deliver.
	Echo     Mishap = "repeat the request later"
	Throttle Mishap = "throttle"
	Break    Mishap = "answer 500 after doing it"
	Expire   Mishap = "call the credentials expired"
	// Overlap reports a catalog's conflict, as if with a copy of the request that lands at Deliver.
	Overlap Mishap = "conflict with itself"
	Forbid  Mishap = "answer 403 after doing it"
	Pretend Mishap = "answer 200 without doing it"
	Hide    Mishap = "answer 404"
	Stall   Mishap = "begin the answer, and never go on"
)

// PassingMishaps are those that a client should ride out.
var PassingMishaps = []Mishap{DropRequest, DropAnswer, CutAnswer, DelayAnswer, Repeat, Withhold, Echo, Throttle, Break}

const mishapDelay = 150 * time.Millisecond

// Proxy stands before an HTTP server, and leaves signed requests valid.
type Proxy struct {
	URL string

	target    *url.URL
	transport *http.Transport

	mu       sync.Mutex
	choose   func(*http.Request) Mishap
	withheld []func()
}

// NewProxy passes everything on until it is told otherwise.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	parsed, err := url.Parse(target)
	testkit.Check(t, err)
	p := &Proxy{target: parsed, transport: &http.Transport{MaxIdleConnsPerHost: 128, DisableCompression: true}}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	t.Cleanup(p.transport.CloseIdleConnections)
	p.URL = server.URL
	return p
}

// On sets the function that sees each request first, and may change it or hold it up. Calls to it overlap.
func (p *Proxy) On(choose func(*http.Request) Mishap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.choose = choose
}

// Deliver sends the requests that were kept back, and counts them.
func (p *Proxy) Deliver() int {
	p.mu.Lock()
	late := p.withheld
	p.withheld = nil
	p.mu.Unlock()
	for _, send := range late {
		send()
	}
	return len(late)
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func (p *Proxy) send(r *http.Request, body []byte) answer {
	address := *r.URL
	address.Scheme, address.Host = p.target.Scheme, p.target.Host
	request := &http.Request{Method: r.Method, URL: &address, Host: r.Host, Header: r.Header, ContentLength: int64(len(body))}
	if len(body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	response, err := p.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		return answer{status: http.StatusBadGateway}
	}
	return answer{response.StatusCode, response.Header, body}
}

func s3Error(status int, code string) answer {
	return answer{status: status, body: []byte("<Error><Code>" + code + "</Code></Error>")}
}

// gatewayPage quotes the request's credentials, as some do.
func gatewayPage(status int, r *http.Request) answer {
	return answer{status: status, body: []byte("<html>" + r.Header.Get("Authorization") + r.Header.Get("X-Amz-Security-Token"))}
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	p.mu.Lock()
	choose := p.choose
	p.mu.Unlock()
	var mishap Mishap
	if choose != nil {
		mishap = choose(r)
	}
	if mishap == Withhold || mishap == Echo || mishap == Overlap {
		kept := r.Clone(r.Context())
		p.mu.Lock()
		p.withheld = append(p.withheld, func() { p.send(kept, body) })
		p.mu.Unlock()
	}

	var reply answer
	switch mishap {
	case DropRequest, Withhold:
		panic(http.ErrAbortHandler)
	case Throttle:
		reply = s3Error(http.StatusServiceUnavailable, "SlowDown")
	case Expire:
		reply = s3Error(http.StatusBadRequest, "ExpiredToken")
	case Overlap:
		reply = answer{status: http.StatusConflict, body: []byte(`{"__type": "ConcurrentModificationException", "error": {"type": "CommitFailedException", "code": 409}}`)}
	case Forbid:
		p.send(r, body)
		reply = gatewayPage(http.StatusForbidden, r)
	case Pretend:
		reply = gatewayPage(http.StatusOK, r)
	case Hide:
		reply = gatewayPage(http.StatusNotFound, r)
	case Stall:
		_, _ = w.Write([]byte("<"))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return
	case DropAnswer:
		p.send(r, body)
		panic(http.ErrAbortHandler)
	case Break:
		p.send(r, body)
		reply = s3Error(http.StatusInternalServerError, "InternalError")
	case Repeat:
		p.send(r, body)
		reply = p.send(r, body)
	case DelayAnswer:
		reply = p.send(r, body)
		time.Sleep(mishapDelay)
	default:
		reply = p.send(r, body)
	}
	maps.Copy(w.Header(), reply.header)
	w.WriteHeader(reply.status)
	if mishap == CutAnswer && len(reply.body) > 0 {
		_, _ = w.Write(reply.body[:len(reply.body)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(reply.body)
}
