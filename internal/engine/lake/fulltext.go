package lake

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/unjam-dev/unjam/internal/engine/backend"
	"github.com/unjam-dev/unjam/internal/engine/fulltext"
	"github.com/unjam-dev/unjam/internal/owner"
)

const fullTextProperty = "unjam.full-text.columns"

// textIndex is a table's declaration of a full-text index.
type textIndex struct {
	*version
	names  []string
	fields []iceberg.NestedField
	path   string
	// problem keeps the index from being built or read.
	problem error
}

// textIndex returns nil if the table declares none, or lacks the branch.
func (x indexes) textIndex(v *version) *textIndex {
	t := &textIndex{version: v}
	for name := range strings.SplitSeq(v.meta.Properties()[fullTextProperty], ",") {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(t.names, name) {
			field, err := v.column(fullTextProperty, name, iceberg.PrimitiveTypes.String)
			t.names, t.fields, t.problem = append(t.names, name), append(t.fields, field), cmp.Or(t.problem, err)
		}
	}
	if t.names == nil || v.head() == nil && v.branch() != table.MainBranch {
		return nil
	}
	if t.problem == nil {
		t.path, t.problem = x.path("full-text", fileName(v.branch()), fileName(v.key)+".sqlite")
	}
	return t
}

// use opens the index for a reader, if it can be, and describes it.
func (t *textIndex) use(ctx context.Context, read func(*fulltext.Index) error) owner.IndexHealth {
	health := owner.IndexHealth{Kind: owner.FullText, Columns: t.names}
	if t.problem != nil {
		return judged(health, t.problem, "")
	}
	index, err := fulltext.Open(ctx, t.path)
	if err != nil {
		return judged(health, err, "")
	}
	defer index.Close()
	return judged(health, read(index), t.lag(index.Stamp, t.fields))
}

func (x indexes) Search(ctx context.Context, key string, question owner.SearchQuestion) (_ *owner.TableAnswer[owner.Matches], err error) {
	defer contain(&err)
	v, err := x.lake.loadOn(ctx, x.graph, key, question.Branch)
	if err != nil {
		return nil, err
	}
	declared := x.textIndex(v)
	if declared == nil {
		return nil, nil
	}
	answer := &owner.TableAnswer[owner.Matches]{Key: key, Found: owner.Matches{Rows: []owner.Hit{}}}
	answer.Index = declared.use(ctx, func(index *fulltext.Index) error {
		found, err := index.Search(ctx, question.Words, question.Limit)
		if err == nil {
			answer.Found = found
		}
		return err
	})
	return answer, nil
}

func (x indexes) PlanFullText(ctx context.Context, key, branch string) (_ backend.Outline, _ backend.Rebuilder, err error) {
	defer contain(&err)
	v, err := x.lake.loadOn(ctx, x.graph, key, branch)
	if err != nil {
		return backend.Outline{}, nil, err
	}
	declared := x.textIndex(v)
	switch {
	case declared == nil && v.meta.Properties()[fullTextProperty] != "" && v.branch() != table.MainBranch:
		return backend.Outline{LeftAlone: "the table has no branch " + v.branch()}, nil, nil
	case declared == nil:
		return backend.Outline{LeftAlone: "it has no property " + fullTextProperty}, nil, nil
	case declared.problem != nil:
		return backend.Outline{}, nil, declared.problem
	}
	// An index that only compactions followed is rebuilt too, since a cleanup may erase the proof of that.
	var built backend.Stamp
	health := declared.use(ctx, func(index *fulltext.Index) error {
		if built = index.Stamp; built.Snapshot != v.stamp(nil).Snapshot {
			return nil
		}
		return index.Verify(ctx)
	})
	if health.State == owner.IndexCurrent && built.Snapshot == v.stamp(nil).Snapshot {
		return backend.Outline{LeftAlone: "the index is current"}, nil, nil
	}
	current, err := v.survey(ctx, nil)
	if err == nil {
		err = current.checkReadable()
	}
	if err != nil {
		return backend.Outline{}, nil, err
	}
	size := group{sources: current.data}.measure()
	size.IndexRows = size.Rows
	return backend.Outline{Source: size}, func(ctx context.Context, meter backend.Meter) (int64, error) {
		return declared.rebuild(ctx, current, meter)
	}, nil
}

// identifiers returns the columns that tell rows apart, as far as the schema says.
func (v *version) identifiers() []iceberg.NestedField {
	schema := v.meta.CurrentSchema()
	fields := slices.DeleteFunc(schema.Fields(), func(field iceberg.NestedField) bool { return !slices.Contains(schema.IdentifierFieldIDs, field.ID) })
	if len(fields) == 0 {
		return schema.Fields()[:1]
	}
	return fields
}

func (t *textIndex) rebuild(ctx context.Context, current *survey, meter backend.Meter) (rows int64, err error) {
	defer contain(&err)
	ids, row := t.identifiers(), make(fulltext.Row, 1+len(t.fields))
	err = replaceFile(t.path, func(file *os.File) error {
		return fulltext.Write(ctx, file.Name(), t.stamp(t.fields), func(add func(fulltext.Row) error) error {
			return current.readText(ctx, newMeteredIO(ctx, t.files, meter, current.data), slices.Concat(ids, t.fields), func(values [][]byte) error {
				row[0] = bytes.Join(values[:len(ids)], []byte(", "))
				copy(row[1:], values[len(ids):])
				rows++
				return add(row)
			})
		})
	})
	return rows, err
}
