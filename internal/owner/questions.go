package owner

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/unjam-dev/unjam/internal/ledger"
)

// Question is something that only unjam's own engine can answer about a graph. Asking changes nothing.
type Question[Body, Answer any] struct {
	// Name is the last part of its route, and its command under unjamd inspect.
	Name string
}

// The questions.
var (
	AskCleanup   = Question[CleanupQuestion, CleanupPreview]{"preview-cleanup"}
	AskIndex     = Question[ledger.Options, Preview]{"preview-index"}
	AskFullText  = Question[ledger.Options, Preview]{"preview-full-text"}
	AskRepair    = Question[RepairQuestion, RepairReport]{"repair-report"}
	AskSearch    = Question[SearchQuestion, Answers[Matches]]{"search"}
	AskNeighbors = Question[NeighborsQuestion, Answers[Neighbors]]{"neighbors"}
)

// Of puts the question to a server or a local root.
func (q Question[Body, Answer]) Of(ctx context.Context, inspector Inspector, graph string, body Body) (answer Answer, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	switch inspector := inspector.(type) {
	case *Client:
		return Call[Answer](ctx, inspector, http.MethodPost, runPath(graph, q.Name), encoded)
	case OneShot:
		return inspect[Answer](ctx, inspector.Root, encoded, q.Name, graph)
	}
	return answer, fmt.Errorf("an omnigraph server has no route for %s; it offers only optimize", q.Name)
}
