package warehouse

import (
	"bytes"
	"context"
	"database/sql"
	"io/fs"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/apache/iceberg-go"
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver

	"github.com/unjam-dev/unjam/internal/sys/awsclient"
	"github.com/unjam-dev/unjam/internal/testkit"
	"github.com/unjam-dev/unjam/internal/testkit/servers"
)

// buckets holds each test's *awsclient.Bucket by its name.
var buckets sync.Map

// NewOn makes an empty warehouse whose catalog is in PostgreSQL if a URL is given, and whose tables are in a bucket if one is.
func NewOn(t testing.TB, postgreSQL string, bucket *awsclient.Bucket) *Warehouse {
	t.Helper()
	w := Open(t, testkit.Dir(t))
	location, dialect := "file://"+w.Dir, sqlcatalog.SQLite
	if w.Bucket = bucket; bucket != nil {
		location = bucket.URL("warehouse")
		buckets.Store(bucket.Name, bucket)
	}
	var err error
	if w.postgreSQL = postgreSQL; postgreSQL != "" {
		dialect = sqlcatalog.Postgres
		w.DB, err = sql.Open("pgx", postgreSQL+"?password="+servers.Secret)
		testkit.Check(t, err)
		t.Cleanup(func() { _ = w.DB.Close() })
	}
	w.Catalog, err = sqlcatalog.NewCatalog("lake", w.DB, dialect, iceberg.Properties{"warehouse": location})
	testkit.Check(t, err)
	testkit.Check(t, w.Catalog.CreateNamespace(t.Context(), table.Identifier{Graph}, nil))
	return w
}

// object is a file in a test's bucket.
type object struct {
	bucket *awsclient.Bucket
	key    string
	bytes.Buffer
}

// objectAt returns nil for a file on disk.
func objectAt(location string) *object {
	rest, ok := strings.CutPrefix(location, "s3://")
	if !ok {
		return nil
	}
	name, key, _ := strings.Cut(rest, "/")
	bucket, _ := buckets.Load(name)
	return &object{bucket: bucket.(*awsclient.Bucket), key: key}
}

func (o *object) open() (icebergio.File, error) {
	stored, err := o.bucket.Get(context.Background(), o.key, math.MaxInt32)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: o.key, Err: err}
	}
	file, err := fstest.MapFS{"object": {Data: stored.Body}}.Open("object")
	return file.(icebergio.File), err
}

// Close stores what was written.
func (o *object) Close() error { return o.bucket.Put(context.Background(), o.key, o.Bytes()) }
