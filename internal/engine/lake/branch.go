package lake

import (
	"cmp"
	"context"

	"github.com/apache/iceberg-go/table"
)

// loadOn is load for work on a branch, which the table need not have. An empty name means main.
func (l *Lake) loadOn(ctx context.Context, graph, key, branch string) (*version, error) {
	v, err := l.load(ctx, graph, key)
	if err == nil {
		v.onBranch = branch
	}
	return v, err
}

func (v *version) branch() string { return cmp.Or(v.onBranch, table.MainBranch) }

// head returns the latest snapshot of the version's branch, or nil. A tag is no branch.
func (v *version) head() *table.Snapshot {
	if v.branch() == table.MainBranch {
		return v.meta.CurrentSnapshot()
	}
	for name, ref := range v.meta.Refs() {
		if name == v.onBranch && ref.SnapshotRefType == table.BranchRef {
			return v.meta.SnapshotByID(ref.SnapshotID)
		}
	}
	return nil
}

func (v *version) hasRefAt(snapshotID int64, kind table.RefType) bool {
	for _, ref := range v.meta.Refs() {
		if ref.SnapshotID == snapshotID && ref.SnapshotRefType == kind {
			return true
		}
	}
	return false
}
