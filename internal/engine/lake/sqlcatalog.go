package lake

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	_ "modernc.org/sqlite" // the driver

	"github.com/unjam-dev/unjam/internal/engine/backend"
	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/owner"
)

// Access says whether a catalog may be written.
type Access string

// The values are SQLite's open modes.
const (
	ReadOnly  Access = "ro"
	ReadWrite Access = "rw"
)

// sqlCatalog reads and swaps the rows of Iceberg's SQL catalog. The library's
// own cannot commit several tables at once. The schema is never migrated:
// other writers depend on the one that they made.
type sqlCatalog struct {
	db   *sql.DB
	name string
	// onlyTables leaves out views, in the schema that has them.
	onlyTables string
}

// OpenCatalog opens an existing catalog. With no name it takes the only one in the database.
func OpenCatalog(ctx context.Context, settings owner.Catalog, access Access) (Catalog, string, error) {
	path, err := settings.SQLitePath()
	if err != nil {
		return nil, "", err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, "", fmt.Errorf("%w: %w", backend.ErrCatalog, err)
	}
	db, err := openSQLite(path, string(access))
	if err != nil {
		return nil, "", err
	}
	catalog := &sqlCatalog{db: db, name: settings.Name}
	if err := catalog.inspect(ctx); err != nil {
		return nil, "", errors.Join(fmt.Errorf("%w %s: %w", backend.ErrCatalog, path, err), db.Close())
	}
	return catalog, catalog.name, nil
}

func openSQLite(path, mode string) (*sql.DB, error) {
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: "mode=" + mode + "&_txlock=immediate&_pragma=busy_timeout(15000)"}
	db, err := sql.Open("sqlite", dsn.String())
	if err == nil {
		db.SetMaxOpenConns(1)
		// A connection that was kept would go on reading a database that has since been replaced.
		db.SetMaxIdleConns(0)
	}
	return db, err
}

func (c *sqlCatalog) inspect(ctx context.Context) error {
	columns, err := c.strings(ctx, `SELECT name FROM pragma_table_info('iceberg_tables')`)
	if err != nil {
		return err
	}
	if !slices.Contains(columns, "metadata_location") {
		return errors.New("it has no iceberg_tables table, so it is not an Iceberg SQL catalog")
	}
	if slices.Contains(columns, "iceberg_type") {
		c.onlyTables = ` AND (iceberg_type IS NULL OR iceberg_type = 'TABLE')`
	}
	names, err := c.strings(ctx, `SELECT catalog_name FROM iceberg_tables UNION SELECT catalog_name FROM iceberg_namespace_properties`)
	switch {
	case err != nil:
		return err
	case c.name == "" && len(names) == 1:
		c.name = names[0]
	case c.name == "" && len(names) == 0:
		return errors.New("it is empty; give the name that its writers will use with --catalog-name")
	case c.name == "":
		return fmt.Errorf("it holds the catalogs %s; choose one with --catalog-name", strings.Join(names, ", "))
	case len(names) > 0 && !slices.Contains(names, c.name):
		return fmt.Errorf("it has no catalog named %q, only %s", c.name, strings.Join(names, ", "))
	}
	return nil
}

// strings runs a query for one column and sorts the result bytewise, whatever the database's collation.
func (c *sqlCatalog) strings(ctx context.Context, query string, args ...any) (values []string, err error) {
	rows, err := c.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	values = []string{}
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	slices.Sort(values)
	return values, rows.Err()
}

func (c *sqlCatalog) Namespaces(ctx context.Context) ([]string, error) {
	names, err := c.strings(ctx, `SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1
		UNION SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1`, c.name)
	return names, outsideTable(err)
}

func (c *sqlCatalog) Tables(ctx context.Context, namespace string) ([]string, error) {
	names, err := c.strings(ctx, `SELECT table_name FROM iceberg_tables
		WHERE catalog_name = $1 AND table_namespace = $2`+c.onlyTables, c.name, namespace)
	if err != nil || len(names) > 0 {
		return names, outsideTable(err)
	}
	namespaces, err := c.Namespaces(ctx)
	if err == nil && !slices.Contains(namespaces, namespace) {
		err = fmt.Errorf("%w: %s", backend.ErrNoGraph, namespace)
	}
	return names, err
}

func (c *sqlCatalog) Location(ctx context.Context, namespace, name string) (string, error) {
	var location sql.NullString
	err := c.db.QueryRowContext(ctx, `SELECT metadata_location FROM iceberg_tables
		WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3`+c.onlyTables, c.name, namespace, name).Scan(&location)
	if errors.Is(err, sql.ErrNoRows) || err == nil && !location.Valid {
		return "", errNoTable
	}
	return location.String, outsideTable(err)
}

func (c *sqlCatalog) Swap(ctx context.Context, namespace string, heads []ledger.Head) error {
	tx, err := c.db.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("%w: %w", backend.ErrRefused, err)
	}
	defer func() { _ = tx.Rollback() }()

	var moved []string
	for _, head := range heads {
		result, err := tx.ExecContext(ctx, `UPDATE iceberg_tables SET metadata_location = $1, previous_metadata_location = $2
			WHERE catalog_name = $3 AND table_namespace = $4 AND table_name = $5 AND metadata_location = $2`,
			head.To, head.From, c.name, namespace, head.Key)
		var changed int64
		if err == nil {
			changed, err = result.RowsAffected()
		}
		if err != nil {
			return fmt.Errorf("%w: %w", backend.ErrRefused, err)
		}
		if changed != 1 {
			moved = append(moved, head.Key)
		}
	}
	if len(moved) > 0 {
		return &backend.MovedError{Keys: moved}
	}
	return tx.Commit()
}

func (c *sqlCatalog) Close() error { return c.db.Close() }

func outsideTable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", backend.ErrCatalog, err)
}
