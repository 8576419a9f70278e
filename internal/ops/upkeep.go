package ops

import (
	"context"

	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/owner"
)

// Ask puts a question about a graph to its root. It starts no owner and writes nothing.
func Ask[Body, Answer any](ctx context.Context, o *Ops, question owner.Question[Body, Answer], place, graph string, body Body) (answer Answer, err error) {
	root, err := o.root(ctx, place)
	if err != nil {
		return answer, err
	}
	inspector, err := root.inspector(ctx)
	if err != nil {
		return answer, err
	}
	return question.Of(ctx, inspector, graph, body)
}

// PreviewCleanup finds what a cleanup would remove. The request is then submitted with the preview's Consent.
func (o *Ops) PreviewCleanup(ctx context.Context, r RunRequest, list bool) (owner.CleanupPreview, error) {
	if err := r.validate(); err != nil {
		return owner.CleanupPreview{}, err
	}
	return Ask(ctx, o, owner.AskCleanup, r.Root, r.Graph, owner.CleanupQuestion{Options: r.Options, List: list})
}

func (r RunRequest) preview(ctx context.Context, inspector owner.Inspector, graph string) (owner.Preview, error) {
	switch r.Kind {
	case ledger.KindIndex:
		return owner.AskIndex.Of(ctx, inspector, graph, r.Options)
	case ledger.KindFullText:
		return owner.AskFullText.Of(ctx, inspector, graph, r.Options)
	default:
		return inspector.Preview(ctx, graph, r.Options)
	}
}
