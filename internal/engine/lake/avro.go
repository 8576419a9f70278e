package lake

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/twmb/avro/ocf"
)

// avroFile is an Avro file cut at its marker, the random bytes that end its header and each of its blocks.
type avroFile struct{ header, marker, blocks []byte }

const markerSize = 16

// cutAvro decodes nothing. The parts of a damaged file make no sense, which the library then finds.
func cutAvro(file []byte) avroFile {
	marker := file[max(0, len(file)-markerSize):]
	header, blocks, _ := bytes.Cut(file, marker)
	return avroFile{header, marker, blocks}
}

// avroName spells a name as Iceberg's other writers do in Avro, which allows only letters, digits and underscores.
func avroName(name string) string {
	var spelled strings.Builder
	for i, r := range name {
		switch digit := '0' <= r && r <= '9'; {
		case digit && i == 0:
			spelled.WriteString("_" + string(r))
		case digit, r == '_', 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z':
			spelled.WriteRune(r)
		default:
			fmt.Fprintf(&spelled, "_x%X", r)
		}
	}
	return spelled.String()
}

// manifestWriter returns the library's writer for the layout. What it writes must go through mendHeader.
func (l *layout) manifestWriter(version int, to io.Writer, snapshotID int64, content iceberg.ManifestContent) (*iceberg.ManifestWriter, error) {
	fields := slices.Clone(l.fields)
	for i := range fields {
		fields[i].Name = avroName(fields[i].Name)
	}
	return iceberg.NewManifestWriter(version, to, iceberg.NewPartitionSpecID(l.spec.ID(), fields...), withoutDefaults(l.schema), snapshotID,
		iceberg.WithManifestWriterContent(content))
}

// flatObject matches the JSON objects that hold no other, which a decimal's type is.
var flatObject = regexp.MustCompile(`\{[^{}]*\}`)

// mendHeader gives a manifest its partition fields' real names, and its decimals
// the scale of zero that the library leaves out and pyiceberg cannot do without.
func (l *layout) mendHeader(manifest []byte) ([]byte, error) {
	written := cutAvro(manifest)
	renamed := slices.ContainsFunc(l.fields, func(field iceberg.PartitionField) bool { return avroName(field.Name) != field.Name })
	if !renamed && !bytes.Contains(written.header, []byte(`"precision":`)) {
		return manifest, nil
	}
	reader, err := ocf.NewReader(bytes.NewReader(manifest))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	properties := map[string][]byte{}
	for key, value := range reader.Metadata() {
		if !strings.HasPrefix(key, "avro.") {
			properties[key] = value
		}
	}
	if properties["partition-spec"], err = json.Marshal(l.fields); err != nil {
		return nil, err
	}
	schema := flatObject.ReplaceAllStringFunc(string(reader.Metadata()["avro.schema"]), func(object string) string {
		if strings.Contains(object, `"precision":`) && !strings.Contains(object, `"scale":`) {
			return `{"scale":0,` + object[1:]
		}
		return object
	})
	var mended bytes.Buffer
	empty, err := ocf.NewWriter(&mended, reader.Schema(), ocf.WithSchema(schema), ocf.WithMetadata(properties),
		ocf.WithCodec(ocf.DeflateCodec(-1)), ocf.WithSyncMarker([markerSize]byte(written.marker)))
	if err == nil {
		err = empty.Close()
	}
	return append(mended.Bytes(), written.blocks...), err
}
