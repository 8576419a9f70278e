package lake

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// sortRunBytes is how much, in memory, is sorted at a time.
const sortRunBytes = 32 << 20

// usableSortOrder is the leading part of the table's order that the library can sort by:
// it fails on a nested key and ignores a transform.
func (v *version) usableSortOrder() table.SortOrder {
	columns := v.meta.CurrentSchema().Fields()
	var keys []table.SortField
	for _, key := range v.meta.SortOrder().Fields() {
		plain := slices.ContainsFunc(columns, func(column iceberg.NestedField) bool { return column.ID == key.SourceID() })
		if !plain || !key.Transform.Equals(iceberg.IdentityTransform{}) {
			break
		}
		keys = append(keys, key)
	}
	order, err := table.NewSortOrder(1, keys)
	if err != nil || len(keys) == 0 {
		return table.UnsortedSortOrder
	}
	return order
}

// sortRuns joins batches into long ones, because the library sorts each batch by itself.
func sortRuns(batches batchStream) batchStream {
	return func(yield func(arrow.RecordBatch, error) bool) {
		var run []arrow.RecordBatch
		var size int64
		release := func() {
			for _, batch := range run {
				batch.Release()
			}
			run, size = nil, 0
		}
		defer release()
		for batch, err := range batches {
			if err != nil {
				yield(nil, err)
				return
			}
			run = append(run, batch)
			for _, column := range batch.Columns() {
				size += int64(column.Data().SizeInBytes())
			}
			if size >= sortRunBytes {
				joined, err := concatenate(run)
				release()
				if !yield(joined, err) {
					return
				}
			}
		}
		if len(run) > 0 {
			yield(concatenate(run))
		}
	}
}

func concatenate(batches []arrow.RecordBatch) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, batches[0].NumCols())
	parts := make([]arrow.Array, len(batches))
	for c := range columns {
		for b, batch := range batches {
			parts[b] = batch.Column(c)
		}
		var err error
		if columns[c], err = array.Concatenate(parts, memory.DefaultAllocator); err != nil {
			return nil, err
		}
		defer columns[c].Release()
	}
	return array.NewRecordBatch(batches[0].Schema(), columns, -1), nil
}
