package owner

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	healthPath    = "/healthz"
	probePatience = 4 * time.Second
)

// Health says what a server is.
type Health struct {
	Status  string `json:"status"`
	Version string `json:"version"`
	// Protocol is zero for any server but unjamd.
	Protocol int `json:"protocol"`
	// Contract is the server's own value of ContractHeader.
	Contract string `json:"-"`
}

// Probe asks the one route that needs no token, and sends none. Any failure is ErrUnreachable.
func (c *Client) Probe(ctx context.Context) (Health, error) {
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	bare := *c.Speaking("")
	bare.token = ""
	response, err := bare.send(ctx, http.MethodGet, healthPath, nil)
	if err != nil {
		return Health{}, fmt.Errorf("%w at %s: %s", ErrUnreachable, c.base, rootCause(err))
	}
	defer response.Body.Close()
	health := Health{Contract: response.Header.Get(ContractHeader)}
	if json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&health) != nil || health.Status != "ok" {
		return Health{}, fmt.Errorf("%w: %s is neither an unjamd nor an omnigraph server", ErrUnreachable, c.base)
	}
	return health, nil
}

// rootCause drops the classification that send puts in front of an error.
func rootCause(err error) string {
	if wrapper, ok := err.(interface{ Unwrap() []error }); ok {
		causes := wrapper.Unwrap()
		return causes[len(causes)-1].Error()
	}
	return err.Error()
}

// Speaking returns the client with another value of ContractHeader.
func (c *Client) Speaking(contract string) *Client {
	other := *c
	other.contract = contract
	return &other
}
