package ledger

import (
	"cmp"
	"strings"
)

// Tail is the outcome of a step that follows an optimize, and never fails it.
type Tail struct {
	Outcome TailOutcome `json:"outcome"`
	Detail  string      `json:"detail,omitempty"`
	// Why explains a Detail that is a token.
	Why string `json:"why,omitempty"`
	// Bytes is the size of the artifact.
	Bytes int64 `json:"bytes,omitempty"`
}

// TailOutcome is how a tail ended.
type TailOutcome string

// The outcomes of the configuration clear.
const (
	Cleared        TailOutcome = "cleared"
	NothingToClear TailOutcome = "nothing_to_clear"
	TailFailed     TailOutcome = "failed"
	TailUnknown    TailOutcome = "unknown"
	NotRun         TailOutcome = "not_run"
)

// The outcomes of the adjacency artifact, which may also be TailFailed.
const (
	Refreshed     TailOutcome = "refreshed"
	TailUnchanged TailOutcome = "unchanged"
	TailSkipped   TailOutcome = "skipped"
)

// The details of a skipped artifact.
const (
	NoEdgeTypes          = "no_edge_types"
	IncompleteEdgeTables = "incomplete_edge_tables"
	SkippedByCancel      = "cancelled"
	SizeLimit            = "size_limit"
)

// explainTails has a sentence for each tail that did something, or should have.
func explainTails(op Operation) (sentences []string) {
	if tail := op.ConfigurationClear; tail != nil {
		switch tail.Outcome {
		case Cleared:
			sentences = append(sentences, strings.TrimSpace("Cleared unwanted properties "+tail.Detail)+".")
		case TailFailed:
			sentences = append(sentences, "Clearing properties failed"+because(tail.Detail)+".")
		case TailUnknown:
			sentences = append(sentences, "Clearing properties may not have landed"+because(tail.Detail)+".")
		default:
		}
	}
	switch artifact := op.Artifact; {
	case artifact == nil || artifact.Detail == NoEdgeTypes:
	case artifact.Outcome == Refreshed:
		sentences = append(sentences, "Refreshed the adjacency artifact.")
	case artifact.Outcome == TailSkipped:
		sentences = append(sentences, "The adjacency artifact was skipped"+because(cmp.Or(artifact.Why, artifact.Detail))+".")
	case artifact.Outcome == TailFailed:
		sentences = append(sentences, "The adjacency artifact failed"+because(artifact.Detail)+".")
	}
	return sentences
}
