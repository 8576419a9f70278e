package ledger

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/unjam-dev/unjam/internal/sys/text"
)

// Vocabulary is how a kind of run is spoken of.
type Vocabulary struct {
	// Noun names the run.
	Noun string
	// Do, Did and Done are the forms of what it does with files or rows.
	Do, Did, Done string
	// Outcome describes a table whose row says Optimized.
	Outcome string
}

// Says returns the kind's words.
func (k Kind) Says() Vocabulary {
	switch k {
	case KindCleanup:
		return Vocabulary{"cleanup", "remove", "removed", "removed", "cleaned"}
	case KindIndex:
		return Vocabulary{"index build", "index", "indexed", "indexed", "indexed"}
	case KindFullText:
		return Vocabulary{"full-text rebuild", "index", "indexed", "indexed", "indexed"}
	default:
		return Vocabulary{"run", "rewrite", "rewrote", "rewritten", "optimized"}
	}
}

// Words says in a few words what some work of a kind amounts to.
func (w Work) Words(kind Kind) string {
	switch kind {
	case KindCleanup:
		return fmt.Sprintf("%s and %s (%s)", text.Count(int(w.SnapshotsRemoved), "snapshot"), text.Count(int(w.FilesRemoved), "file"), humanize.IBytes(uint64(w.BytesRemoved)))
	case KindFullText:
		return text.Count(int(w.RowsIndexed), "row")
	case KindIndex:
		return fmt.Sprintf("%s of %s", text.Count(int(w.RowsIndexed), "row"), text.Count(int(w.FragmentsRemoved), "file"))
	default:
		return fmt.Sprintf("%s as %d", text.Count(int(w.FragmentsRemoved), "file"), w.FragmentsAdded)
	}
}

// Brief is Words for a narrow column, and is empty for no work.
func (w Work) Brief(kind Kind) string {
	switch {
	case w == Work{}:
		return ""
	case kind == KindCleanup:
		return humanize.IBytes(uint64(w.BytesRemoved)) + " freed"
	case kind == KindIndex || kind == KindFullText:
		return humanize.Comma(w.RowsIndexed) + " rows indexed"
	default:
		return humanize.Comma(w.FragmentsRemoved) + " files to " + humanize.Comma(w.FragmentsAdded)
	}
}
