package lake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	parquetschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// refusal says why the table cannot be rewritten faithfully, or is empty.
func (v *version) refusal() string {
	properties := v.meta.Properties()
	if format := properties.Get(table.WriteFormatDefaultKey, "parquet"); !strings.EqualFold(format, "parquet") {
		return "the table writes " + format + " files, and only Parquet can be written"
	}
	if _, ok := v.codec(); !ok {
		return "the table's codec, " + properties[table.ParquetCompressionKey] + ", cannot be written"
	}
	if properties["encryption.key-id"] != "" {
		return "the table is encrypted"
	}
	if snapshot := v.meta.CurrentSnapshot(); snapshot != nil && snapshot.ManifestList == "" {
		return "the snapshot has no manifest list; any commit by a current writer will give it one"
	}
	for _, field := range leafFields(v.meta.CurrentSchema().Fields()) {
		switch field.Type.(type) {
		case iceberg.VariantType, iceberg.GeometryType, iceberg.GeographyType, iceberg.UnknownType:
			return fmt.Sprintf("column %s has type %s, which cannot be rewritten faithfully", field.Name, field.Type)
		}
	}
	return ""
}

// codec returns the table's codec as the library spells it. Given any other
// spelling, the library writes uncompressed files.
func (v *version) codec() (string, bool) {
	switch codec := strings.ToLower(v.meta.Properties().Get(table.ParquetCompressionKey, table.ParquetCompressionDefault)); codec {
	case "zstd", "snappy", "gzip", "brotli", "uncompressed", "lz4raw":
		return codec, true
	case "lz4_raw":
		return "lz4raw", true
	case "none":
		return "uncompressed", true
	default:
		return "", false
	}
}

func leafFields(fields []iceberg.NestedField) []iceberg.NestedField {
	var leaves []iceberg.NestedField
	for _, field := range fields {
		if nested, ok := field.Type.(iceberg.NestedType); ok {
			leaves = append(leaves, leafFields(nested.Fields())...)
		} else {
			leaves = append(leaves, field)
		}
	}
	return leaves
}

// fileRefusal says what keeps one file from being rewritten, or is empty.
func (v *version) fileRefusal(src *source, own partition) (string, error) {
	notParquet := func(file iceberg.DataFile) bool { return file.FileFormat() != iceberg.ParquetFile }
	switch {
	case notParquet(src.File):
		return "not Parquet", nil
	case slices.ContainsFunc(src.DeleteFiles, notParquet) || slices.ContainsFunc(src.EqualityDeleteFiles, notParquet):
		return "has delete files that are not Parquet", nil
	case len(src.File.KeyMetadata()) > 0:
		return "encrypted", nil
	case src.repeated:
		return "listed more than once", nil
	case !own.coveredBy(own.schema):
		return "partitioned by a column that no schema has", nil
	}
	// Readers fill in an identity column that a file lacks from its partition. The library gives null.
	for _, field := range own.fields {
		if !field.Transform.Equals(iceberg.IdentityTransform{}) || own.values[field.FieldID] == nil {
			continue
		}
		stored, err := v.stores(src.File, field.SourceID())
		if err != nil {
			return "", err
		}
		if !stored {
			return "partition column " + field.Name + " is not stored in the file", nil
		}
	}
	return "", nil
}

// stores reports whether a data file has a column, reading its footer if the manifest does not say.
func (v *version) stores(dataFile iceberg.DataFile, fieldID int) (bool, error) {
	if dataFile.ColumnSizes()[fieldID] > 0 {
		return true, nil
	}
	footer, err := readFooter(v.files, dataFile)
	if err != nil {
		return false, err
	}
	var names []string
	for _, mapped := range v.meta.NameMapping() {
		if mapped.FieldID != nil && *mapped.FieldID == fieldID {
			names = mapped.Names
		}
	}
	for i := range footer.Schema.NumColumns() {
		column := footer.Schema.Column(i)
		id := int(column.SchemaNode().FieldID())
		if id == fieldID || id <= 0 && slices.Contains(names, column.Path()) {
			return true, nil
		}
	}
	return false, nil
}

func openParquet(files storage, dataFile iceberg.DataFile) (*file.Reader, error) {
	opened, err := files.Open(dataFile.FilePath())
	if err != nil {
		return nil, err
	}
	reader, err := file.NewParquetReader(opened)
	if err != nil {
		_ = opened.Close()
		return nil, fmt.Errorf("read %s: %w", dataFile.FilePath(), err)
	}
	return reader, nil
}

func readFooter(files storage, dataFile iceberg.DataFile) (*metadata.FileMetaData, error) {
	reader, err := openParquet(files, dataFile)
	if err != nil {
		return nil, err
	}
	return reader.MetaData(), reader.Close()
}

// blobBytes measures a file's binary columns as stored.
func (v *version) blobBytes(dataFile iceberg.DataFile, blobIDs []int) (int64, error) {
	var total int64
	sizes := dataFile.ColumnSizes()
	complete := true
	for _, id := range blobIDs {
		size, ok := sizes[id]
		total, complete = total+size, complete && ok
	}
	if complete {
		return total, nil
	}
	footer, err := readFooter(v.files, dataFile)
	if err != nil {
		return 0, err
	}
	total = 0
	for i := range footer.Schema.NumColumns() {
		column := footer.Schema.Column(i)
		id := int(column.SchemaNode().FieldID())
		untyped := column.LogicalType().Equals(parquetschema.NoLogicalType{}) && strings.HasSuffix(column.PhysicalType().String(), "BYTE_ARRAY")
		if !slices.Contains(blobIDs, id) && (id > 0 || !untyped) {
			continue
		}
		for _, rowGroup := range footer.RowGroups {
			total += rowGroup.Columns[i].MetaData.TotalCompressedSize
		}
	}
	return total, nil
}

func blobFieldIDs(schema *iceberg.Schema) []int {
	var ids []int
	for _, field := range leafFields(schema.Fields()) {
		switch field.Type.(type) {
		case iceberg.BinaryType, iceberg.FixedType:
			ids = append(ids, field.ID)
		}
	}
	return ids
}
