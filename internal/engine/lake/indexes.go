package lake

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/unjam-dev/unjam/internal/engine/adjacency"
	"github.com/unjam-dev/unjam/internal/engine/backend"
	"github.com/unjam-dev/unjam/internal/engine/fulltext"
	"github.com/unjam-dev/unjam/internal/owner"
	"github.com/unjam-dev/unjam/internal/sys/crashpoint"
	"github.com/unjam-dev/unjam/internal/sys/safefile"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

var errNoIndexDir = errors.New("a root on S3 has no place for index files: set indexes in its unjam.toml to a directory on the owner's host")

// indexes keeps the files that are derived from one graph's tables.
type indexes struct {
	lake       *Lake
	graph, dir string
}

// Indexes implements backend.Upkeep.
func (l *Lake) Indexes(graph, dir string) backend.Indexes { return indexes{l, graph, dir} }

var unportable = regexp.MustCompile(`^\.|[^a-z0-9_.-]`)

// fileName keeps a name that every file system takes as it is, and tells the others apart by a hash.
func fileName(name string) string {
	plain := unportable.ReplaceAllString(name, "_")
	if plain == name && name != "" && len(name) <= 100 {
		return name
	}
	return fmt.Sprintf("%.100s~%.6x", plain, sha256.Sum256([]byte(name)))
}

func (x indexes) path(below ...string) (string, error) {
	if x.dir == "" {
		return "", errNoIndexDir
	}
	return filepath.Join(append([]string{x.dir, fileName(x.graph)}, below...)...), nil
}

// replaceFile has a file written beside another, which it then replaces in one step. It holds
// a table's values, and the table's directories may be all that guards those, so only we may read it.
func replaceFile(path string, write func(*os.File) error) (err error) {
	if err := safefile.MkdirLike(filepath.Dir(path)); err != nil {
		return err
	}
	draft := path + ".new"
	_ = os.Remove(draft) // A crash may have left it.
	file, err := os.OpenFile(draft, createNew, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	if err := errors.Join(write(file), syncedFile{file}.Close()); err != nil {
		return err
	}
	crashpoint.Reached("indexed")
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return disk{}.SyncDir(filepath.Dir(path))
}

// stamp names what an index of some columns would now be built from.
func (v *version) stamp(fields []iceberg.NestedField) backend.Stamp {
	stamp := backend.Stamp{TableUUID: v.meta.TableUUID().String()}
	if head := v.head(); head != nil {
		stamp.Snapshot = head.SnapshotID
	}
	for _, field := range fields {
		stamp.FieldIDs = append(stamp.FieldIDs, field.ID)
	}
	return stamp
}

// lag says why an index may not have the table's rows, or is empty. A compaction changes no row.
func (v *version) lag(built backend.Stamp, fields []iceberg.NestedField) string {
	now := v.stamp(fields)
	switch {
	case built.TableUUID != now.TableUUID:
		return "it was built from an earlier table of this name"
	case !slices.Equal(built.FieldIDs, now.FieldIDs):
		return "it was built on other columns"
	case built.Snapshot == now.Snapshot:
		return ""
	case built.Snapshot == 0: // Expiry can make any snapshot look like the first.
		return "it was built while the table was empty"
	}
	var commits int
	var oldest time.Time
	for _, snapshot := range v.ancestry(now.Snapshot) {
		if snapshot.Summary == nil || snapshot.Summary.Operation != table.OpReplace {
			commits, oldest = commits+1, time.UnixMilli(snapshot.TimestampMs)
		}
		if orZero(snapshot.ParentSnapshotID) != built.Snapshot {
			continue
		}
		if commits == 0 {
			return ""
		}
		return fmt.Sprintf("it lacks %s of the last %s", text.Count(commits, "commit"), text.Age(time.Since(oldest)))
	}
	return fmt.Sprintf("it was built from snapshot %d, which is no longer in the branch's history", built.Snapshot)
}

// describe lists the indexes that a table declares. With verify it reads their files whole.
func (x indexes) describe(ctx context.Context, s *survey, verify bool) []owner.IndexHealth {
	all := s.bloomHealth()
	if declared := x.textIndex(s.version); declared != nil {
		all = append(all, declared.use(ctx, func(index *fulltext.Index) error {
			if verify {
				return index.Verify(ctx)
			}
			return nil
		}))
	}
	if declared := s.edges(); declared != nil {
		all = append(all, x.useArtifact(declared, func(artifact *adjacency.Artifact, _ int) error {
			if verify {
				return artifact.Verify()
			}
			return nil
		}))
	}
	return all
}

// judged completes an index's health from an error in opening it, or else from its lag.
func judged(health owner.IndexHealth, err error, lag string) owner.IndexHealth {
	switch {
	case errors.Is(err, fs.ErrNotExist) && health.Kind == owner.Adjacency:
		health.State, health.Detail = owner.IndexMissing, "it has not been built, and an optimize that skips it says why"
	case errors.Is(err, fs.ErrNotExist):
		health.State, health.Detail = owner.IndexMissing, "it has not been built"
	case errors.Is(err, errNoIndexDir):
		health.State, health.Detail = owner.IndexMissing, err.Error()
	case errors.Is(err, fs.ErrPermission):
		health.State, health.Detail = owner.IndexUnknown, "only the root's own user can read it"
	case err != nil:
		health.State, health.Detail = owner.IndexBroken, err.Error()
	case lag != "":
		health.State, health.Detail = owner.IndexBehind, lag
	default:
		health.State = owner.IndexCurrent
	}
	return health
}
