//go:build linux

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	icebergo "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"

	"github.com/unjam-dev/unjam/internal/testkit/servers"
	"github.com/unjam-dev/unjam/internal/testkit/warehouse"
)

// The root and the tables are on SeaweedFS, and the catalog in PostgreSQL. Each run includes the start of its owner.
func BenchmarkNothingToDo(b *testing.B) {
	const tables, latency = 657, 20 * time.Millisecond
	endpoint := servers.SeaweedFS(b)
	w := warehouse.NewOn(b, servers.PostgreSQL(b), servers.NewBucket(b, endpoint))
	byKind := catalog.WithPartitionSpec(new(icebergo.NewPartitionSpec(
		icebergo.PartitionField{SourceIDs: []int{2}, FieldID: 1000, Name: "kind", Transform: icebergo.IdentityTransform{}})))
	for i := range tables {
		// Of a table with several files, only the manifest shows that none can be merged.
		if key := fmt.Sprintf("t%03d", i); i%3 == 0 {
			w.Create(key, warehouse.Plain(), byKind).Append(`[{"id": 1, "kind": "a"}, {"id": 2, "kind": "b"}]`)
		} else {
			w.Fragmented(key, 1)
		}
	}
	var reads atomic.Int64
	slow := servers.NewProxy(b, endpoint)
	slow.On(func(r *http.Request) servers.Mishap {
		if time.Sleep(latency); strings.Contains(r.URL.Path, "/warehouse/") {
			reads.Add(1)
		}
		return ""
	})
	sh := newShell(b).With(servers.AWSEnv...).With("AWS_ENDPOINT_URL="+slow.URL, "PGPASSWORD="+servers.Secret)

	var root string
	var first, later series
	optimize := func(counts *series) sample {
		reads.Store(0)
		took := measure(b, sh.Command("unjam", "optimize", root, "g"))
		*counts = append(*counts, float64(reads.Load()))
		sh.Unjam("runs", root).Exits(0).Says(fmt.Sprint(tables, " unchanged"))
		sh.Unjam("stop", root).Exits(0)
		return sample{wall: took.wall}
	}
	got := compare("optimize 657 tables with nothing to do, 20 ms added to each S3 request", 5,
		contender{"the first time", func() sample {
			root = w.Bucket.URL(fmt.Sprint("root-", len(first)))
			sh.Unjam("init", root, "--catalog", w.Settings().URI).Exits(0)
			return optimize(&first)
		}},
		contender{"again", func() sample { return optimize(&later) }})
	fmt.Printf("  the first time reads %.0f of the tables' files\n", first.median())
	atMost("the first time, ms", got[0].wall.median(), 2000)
	atMost("files of tables read again", later.most(), 0)
}
