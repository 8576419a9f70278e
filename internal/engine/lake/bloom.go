package lake

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	parquetschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/unjam-dev/unjam/internal/owner"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

const (
	bloomPrefix = table.ParquetBloomFilterColumnEnabledKeyPrefix + "."
	// bloomBytesPerRow lets about one absent value in a thousand through.
	bloomBytesPerRow = 2
)

// bloomColumns returns the ids of the columns that the table wants filters on, by name, and says which of its wishes cannot be met.
func (v *version) bloomColumns() (ids map[string]int, problem string) {
	ids = map[string]int{}
	properties := v.meta.Properties()
	for key, value := range properties {
		name, declares := strings.CutPrefix(key, bloomPrefix)
		if !declares || !strings.EqualFold(strings.TrimSpace(value), "true") {
			continue
		}
		field, exists := v.meta.CurrentSchema().FindFieldByName(name)
		if _, primitive := field.Type.(iceberg.PrimitiveType); !exists {
			problem = max(problem, key+" names no column")
		} else if !primitive || field.Type.Equals(iceberg.PrimitiveTypes.Bool) {
			problem = max(problem, fmt.Sprintf("column %s has type %s, which takes no bloom filter", name, field.Type.Type()))
		} else {
			ids[name] = field.ID
		}
	}
	return ids, problem
}

func (v *version) wantsBloom() bool {
	ids, _ := v.bloomColumns()
	return len(ids) > 0
}

// spellBloom rewrites a writer's properties for a file of up to so many rows. The library gives every filter the
// maximum size, even for four rows, and looks a column up by its path in the file, which may not be its name.
func (v *version) spellBloom(properties iceberg.Properties, rows int64) error {
	maps.DeleteFunc(properties, func(key, _ string) bool { return strings.HasPrefix(key, bloomPrefix) })
	ids, _ := v.bloomColumns()
	if len(ids) == 0 {
		return nil
	}
	stored, err := iceberg.SanitizeColumnNames(v.meta.CurrentSchema())
	if err != nil {
		return err
	}
	paths := map[int]string{}
	notePaths(stored.Fields(), "", paths)
	for _, id := range ids {
		properties[bloomPrefix+paths[id]] = "true"
	}
	rows = min(rows, properties.GetInt64(table.ParquetRowGroupLimitKey, table.ParquetRowGroupLimitDefault))
	size := min(int64(1)<<bits.Len64(uint64(max(rows, 16)*bloomBytesPerRow-1)),
		properties.GetInt64(table.ParquetBloomFilterMaxBytesKey, table.ParquetBloomFilterMaxBytesDefault))
	properties[table.ParquetBloomFilterMaxBytesKey] = strconv.FormatInt(size, 10)
	return nil
}

func notePaths(fields []iceberg.NestedField, prefix string, paths map[int]string) {
	for _, field := range fields {
		paths[field.ID] = prefix + field.Name
		if nested, ok := field.Type.(iceberg.NestedType); ok {
			level := map[string]string{"list": "list.", "map": "key_value."}[nested.Type()]
			notePaths(nested.Fields(), paths[field.ID]+"."+level, paths)
		}
	}
}

// lacksBloom reports whether any row group has values of one of the columns, and no filter on them.
func (v *version) lacksBloom(dataFile iceberg.DataFile, mapping iceberg.NameMapping, ids map[string]int) (bool, error) {
	footer, err := readFooter(v.files, dataFile)
	if err != nil {
		return false, err
	}
	nodes := map[int]parquetschema.Node{}
	indexNodes(footer.Schema.Root(), mapping, nodes)
	for _, id := range ids {
		// A file from before the column was added has nothing to look up.
		if nodes[id] == nil || nodes[id].Type() != parquetschema.Primitive {
			continue
		}
		for _, rowGroup := range footer.RowGroups {
			chunk := rowGroup.Columns[footer.Schema.ColumnIndexByNode(nodes[id])].MetaData
			if rowGroup.NumRows > 0 && chunk.GetBloomFilterOffset() <= 0 && (chunk.Statistics == nil || chunk.Statistics.GetNullCount() < chunk.NumValues) {
				return true, nil
			}
		}
	}
	return false, nil
}

// markUnindexed finds the data files that lack a declared filter.
func (s *survey) markUnindexed(ctx context.Context) error {
	ids, _ := s.bloomColumns()
	if len(ids) == 0 {
		return nil
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	mapping := s.meta.NameMapping()
	return each(ctx, s.data, func(src *source) {
		var err error
		if src.File.FileFormat() == iceberg.ParquetFile && len(src.File.KeyMetadata()) == 0 {
			func() {
				defer contain(&err)
				src.unindexed, err = s.lacksBloom(src.File, mapping, ids)
			}()
		}
		if err != nil {
			fail(err)
		}
	})
}

// checkIndexed refuses new files that the next run would have to rewrite again.
func (v *version) checkIndexed(outputs []iceberg.DataFile) error {
	ids, _ := v.bloomColumns()
	for i := 0; i < len(outputs) && len(ids) > 0; i++ {
		if lacks, err := v.lacksBloom(outputs[i], nil, ids); lacks || err != nil {
			return cmp.Or(err, fmt.Errorf("the new files did not get bloom filters on all of %s", strings.Join(slices.Sorted(maps.Keys(ids)), ", ")))
		}
	}
	return nil
}

// whyNoIndexWork explains an index build that has nothing to rewrite, and what is wrong with the declaration if it has.
func (p *plan) whyNoIndexWork(matched int) string {
	ids, problem := p.survey.bloomColumns()
	switch {
	case problem != "" || len(p.groups) > 0:
		return problem
	case len(ids) == 0:
		return "it has no property " + bloomPrefix + "COLUMN=true"
	case p.survey.snapshot == nil && p.survey.branch() != table.MainBranch:
		return "the table has no branch " + p.survey.branch()
	case matched == 0 && p.fragments > 0:
		return "no partition matches the filter"
	}
	return "every file has its bloom filters"
}

// bloomHealth describes the filters of a survey whose files are marked, if the table wants any.
func (s *survey) bloomHealth() []owner.IndexHealth {
	ids, problem := s.bloomColumns()
	health := owner.IndexHealth{Kind: owner.Bloom, Columns: slices.AppendSeq([]string{}, maps.Keys(ids)), State: owner.IndexCurrent}
	slices.Sort(health.Columns)
	lacking := len(slices.DeleteFunc(slices.Clone(s.data), func(src *source) bool { return !src.unindexed }))
	switch {
	case problem != "":
		health.State, health.Detail = owner.IndexBroken, problem
	case len(ids) == 0:
		return nil
	case lacking > 0:
		health.State, health.Detail = owner.IndexBehind, fmt.Sprintf("it is not in %d of %s, which a lookup cannot skip", lacking, text.Count(len(s.data), "file"))
	}
	return []owner.IndexHealth{health}
}
