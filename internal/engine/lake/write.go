package lake

import (
	"context"
	"fmt"
	"maps"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// rowGroupBytes applies unless the table sets its own. A writer holds a whole row group in memory, in a buffer that doubles.
const rowGroupBytes = 30 << 20

// dataSpec describes the files that one stream of rows is written to.
type dataSpec struct {
	partition partition
	nonce     string
	// rows is an upper bound.
	rows    int64
	rollAt  int64
	lineage bool
}

// writeData writes rows that all belong to one partition. The library sees an
// unpartitioned table, and the files then take the partition that we know them to have.
func (v *version) writeData(ctx context.Context, into *draft, spec dataSpec, batches batchStream) ([]iceberg.DataFile, error) {
	schema := withoutDefaults(v.meta.CurrentSchema())
	order := v.usableSortOrder()
	standIn, err := v.unpartitionedStandIn(order, spec.rows)
	if err != nil {
		return nil, err
	}
	options := []table.WriteRecordOption{table.WithTargetFileSize(spec.rollAt), table.WithRecordBatchBufferSize(batchesInFlight)}
	if spec.lineage {
		schema = iceberg.SchemaWithRowLineage(schema)
		options = append(options, table.WithPreserveRowLineage(schema))
	}
	arrowSchema, err := writtenSchema(schema)
	if err != nil {
		return nil, err
	}
	if !order.IsUnsorted() {
		batches = sortRuns(batches)
	}

	output := outputIO{storage: v.files, draft: into, prefix: v.dataDir() + "/" + spec.partition.directory() + spec.nonce + "-"}
	destination := table.New(table.Identifier{v.graph, v.key}, standIn, "", constantIO(output), nil)
	var files []iceberg.DataFile
	for written, err := range table.WriteRecords(ctx, destination, arrowSchema, batches, options...) {
		if err != nil {
			return nil, fmt.Errorf("rewrite data files: %w", err)
		}
		placed, err := place(written, output.location(written.FilePath()), spec.partition)
		if err != nil {
			return nil, err
		}
		files = append(files, placed)
	}
	return files, nil
}

// writtenSchema is that of the batches which the library writes without converting them.
func writtenSchema(schema *iceberg.Schema) (*arrow.Schema, error) {
	return table.SchemaToArrowSchemaWithOptions(schema, table.ArrowSchemaOptions{IncludeFieldIDs: true})
}

func (v *version) unpartitionedStandIn(order table.SortOrder, rows int64) (table.Metadata, error) {
	properties := iceberg.Properties{
		table.ParquetPageVersionKey:       "1", // What Iceberg's other writers default to.
		table.ParquetRowGroupSizeBytesKey: strconv.Itoa(rowGroupBytes),
	}
	maps.Copy(properties, v.meta.Properties())
	for _, key := range append([]string{table.WriteDataPathKey, table.WriteMetadataPathKey, table.ObjectStoreEnabledKey}, table.ReservedProperties[:]...) {
		delete(properties, key)
	}
	properties[table.WriteFormatDefaultKey] = "parquet"
	properties[table.ParquetCompressionKey], _ = v.codec()
	if err := v.spellBloom(properties, rows); err != nil {
		return nil, err
	}

	builder, err := table.NewMetadataBuilder(v.meta.Version())
	if err != nil {
		return nil, err
	}
	for _, update := range []table.Update{
		table.NewAssignUUIDUpdate(v.meta.TableUUID()),
		table.NewAddSchemaUpdate(withoutDefaults(v.meta.CurrentSchema())), table.NewSetCurrentSchemaUpdate(-1),
		table.NewAddPartitionSpecUpdate(iceberg.UnpartitionedSpec, true), table.NewSetDefaultSpecUpdate(-1),
		table.NewAddSortOrderUpdate(&order), table.NewSetDefaultSortOrderUpdate(-1),
		table.NewSetLocationUpdate("/stand-in"), table.NewSetPropertiesUpdate(properties),
	} {
		if err := update.Apply(builder); err != nil {
			return nil, fmt.Errorf("prepare to write: %w", err)
		}
	}
	return builder.Build()
}

// place gives a written file its real location and partition.
func place(written iceberg.DataFile, location string, home partition) (iceberg.DataFile, error) {
	builder, err := iceberg.NewDataFileBuilder(home.spec, iceberg.EntryContentData, location, iceberg.ParquetFile,
		home.values, nil, nil, written.Count(), written.FileSizeBytes())
	if err != nil {
		return nil, err
	}
	return builder.
		ColumnSizes(written.ColumnSizes()).
		ValueCounts(written.ValueCounts()).
		NullValueCounts(written.NullValueCounts()).
		NaNValueCounts(written.NaNValueCounts()).
		LowerBoundValues(written.LowerBoundValues()).
		UpperBoundValues(written.UpperBoundValues()).
		SplitOffsets(written.SplitOffsets()).
		Build(), nil
}
