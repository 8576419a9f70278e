package lake

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/oklog/ulid/v2"

	"github.com/unjam-dev/unjam/internal/engine/backend"
	"github.com/unjam-dev/unjam/internal/ledger"
)

// Probe implements backend.Lake.
func (l *Lake) Probe(ctx context.Context, graph, nonce string, head ledger.Head) (_ ledger.Proof, _ string, err error) {
	defer contain(&err)
	if head.Trino != nil {
		return l.probeDelegated(ctx, graph, head)
	}
	location, err := l.catalog.Location(ctx, graph, head.Key)
	switch {
	case errors.Is(err, errNoTable):
		return ledger.Unproven, err.Error(), nil
	case err != nil:
		return ledger.Unproven, "", err
	case location == head.To:
		return ledger.Committed, "", nil
	case location == head.From:
		return ledger.HeadUnchanged, "the table has not moved, so the commit could still land", nil
	}
	v, err := l.loadAt(ctx, graph, head.Key, location)
	if err != nil {
		return ledger.Unproven, "", err
	}
	if v.meta.TableUUID().String() != head.TableUUID {
		return ledger.Unproven, "the table was replaced by another of the same name", nil
	}
	v.onBranch = head.Branch
	proof := v.proofFromHistory(nonce, head)
	if proof != ledger.Committed && l.commitsByRef() {
		proof = v.proofFromRefs(head)
	}
	if proof == ledger.HeadUnchanged {
		return proof, "the table's branch has not moved, so the commit could still land", nil
	}
	if proof != ledger.Unproven {
		return proof, "", nil
	}
	// Expiry erases snapshots, but files that the commit added may still be live.
	current, err := v.survey(ctx, nil)
	if err != nil {
		return ledger.Unproven, "", err
	}
	if slices.ContainsFunc(current.data, func(src *source) bool { return strings.HasPrefix(path.Base(src.File.FilePath()), nonce) }) {
		return ledger.Committed, "", nil
	}
	return ledger.Unproven, "the table's history no longer reaches back to the commit", nil
}

func (v *version) proofFromHistory(nonce string, head ledger.Head) ledger.Proof {
	if v.carries(nonce) {
		return ledger.Committed
	}
	var log []string
	for entry := range v.meta.PreviousFiles() {
		log = append(log, entry.MetadataFile)
	}
	switch {
	case slices.Contains(log, head.To):
		return ledger.Committed
	// Something else followed the head, so nothing built on it can land.
	case slices.Contains(log, head.From):
		return ledger.NotCommitted
	// Another snapshot has the sequence number that the commit would have taken.
	case head.Sequence > 0 && slices.ContainsFunc(v.meta.Snapshots(), func(s table.Snapshot) bool {
		return s.SequenceNumber == head.Sequence && s.SnapshotID != head.OutputSnapshot
	}):
		return ledger.NotCommitted
	}
	return ledger.Unproven
}

// carries reports whether the table shows that a run with this nonce published to it.
func (v *version) carries(nonce string) bool {
	return v.meta.Properties()[nonceProperty] == nonce || slices.ContainsFunc(v.meta.Snapshots(), func(s table.Snapshot) bool {
		return s.Summary != nil && s.Summary.Properties[nonceProperty] == nonce
	})
}

// Fence implements backend.Lake. A commit here swaps the metadata location, so
// any new metadata file fences it, and other writers' commits still apply.
func (l *Lake) Fence(ctx context.Context, graph string, head ledger.Head) (err error) {
	defer contain(&err)
	if head.Trino != nil {
		return l.fenceDelegated(ctx, head)
	}
	if l.commitsByRef() {
		return l.fenceByRef(ctx, graph, head)
	}
	v, err := l.loadAt(ctx, graph, head.Key, head.From)
	if err != nil {
		return err
	}
	err = l.commitEdit(ctx, v, func(builder *table.MetadataBuilder) error {
		return builder.SetProperties(iceberg.Properties{fenceProperty: ulid.Make().String()})
	})
	if isMoved(err) {
		return nil
	}
	return err
}

func isMoved(err error) bool {
	_, moved := errors.AsType[*backend.MovedError](err)
	return moved
}
