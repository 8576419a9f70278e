// Command stockloop is a peer for the benchmarks: it compacts namespace g of DIR/catalog.db with iceberg-go's
// own calls, four tables at a time, and commits in one transaction. It checks nothing and syncs nothing.
// Never point it at tables that matter: that path can lose rows.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log"
	"os"
	"strings"

	"github.com/apache/iceberg-go"
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/compaction"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	_ "modernc.org/sqlite" // the driver
)

type swap struct{ name, from, to string }

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: stockloop DIR")
	}
	if err := compactAll(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func compactAll(ctx context.Context, dir string) error {
	db, err := sql.Open("sqlite", dir+"/catalog.db")
	if err != nil {
		return err
	}
	catalog, err := sqlcatalog.NewCatalog("lake", db, sqlcatalog.SQLite, iceberg.Properties{})
	if err != nil {
		return err
	}
	var swaps []swap
	for identifier, err := range catalog.ListTables(ctx, table.Identifier{"g"}) {
		if err != nil {
			return err
		}
		swaps = append(swaps, swap{name: identifier[1]})
	}
	var work errgroup.Group
	work.SetLimit(4)
	for i := range swaps {
		work.Go(func() error { return swaps[i].stage(ctx, catalog) })
	}
	if err := work.Wait(); err != nil {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, s := range swaps {
		if _, err := tx.ExecContext(ctx, `UPDATE iceberg_tables SET metadata_location = $1, previous_metadata_location = $2
			WHERE table_name = $3 AND metadata_location = $2`, s.to, s.from, s.name); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

func (s *swap) stage(ctx context.Context, catalog *sqlcatalog.Catalog) error {
	loaded, err := catalog.LoadTable(ctx, table.Identifier{"g", s.name})
	if err != nil {
		return err
	}
	plan, err := compaction.Analyze(ctx, loaded, compaction.DefaultConfig())
	if err != nil {
		return err
	}
	var groups []table.CompactionTaskGroup
	for _, g := range plan.Groups {
		groups = append(groups, table.CompactionTaskGroup{PartitionKey: g.PartitionKey, Tasks: g.Tasks, TotalSizeBytes: g.TotalSizeBytes})
	}
	tx := loaded.NewTransaction()
	if _, err := tx.RewriteDataFiles(ctx, groups, table.RewriteDataFilesOptions{}); err != nil {
		return err
	}
	staged, err := tx.StagedTable()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(staged.Metadata())
	if err != nil {
		return err
	}
	s.from, s.to = loaded.MetadataLocation(), loaded.Location()+"/metadata/99999-"+uuid.NewString()+".metadata.json"
	return os.WriteFile(strings.TrimPrefix(s.to, "file://"), encoded, 0o644)
}
