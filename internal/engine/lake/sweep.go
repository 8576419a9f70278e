package lake

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/unjam-dev/unjam/internal/engine/backend"
	"github.com/unjam-dev/unjam/internal/ledger"
)

// Sweep implements backend.Lake. It finds a run's files by the nonce in their names.
func (l *Lake) Sweep(ctx context.Context, graph, nonce string, published []ledger.Head) error {
	if _, err := ulid.ParseStrict(nonce); err != nil {
		return fmt.Errorf("nonce %q: %w", nonce, err)
	}
	tables, unreadable, err := l.loadGraph(ctx, graph)
	if err != nil {
		return err
	}
	keep, committed := names{}, map[string]bool{}
	for _, head := range published {
		committed[head.TableUUID] = true
		for _, location := range head.Files {
			keep.add(reference{location: location})
		}
	}
	// The record could have been restored from before the commit. The table has the last word.
	if slices.ContainsFunc(tables, func(v *version) bool { return v.carries(nonce) && !committed[v.meta.TableUUID().String()] }) {
		return nil
	}
	// Tables can share a directory, so nothing goes until all have been asked.
	strays := make([][]string, len(tables))
	for i, v := range tables {
		if strays[i], err = v.filesOfRun(ctx, nonce, keep); err == nil && len(strays[i]) > 0 {
			// Expiry and a later run erase the nonce from a table that still has the files.
			err = tracer{}.traceAll(ctx, v, nil, func(file reference) {
				if madeBy(nonce, file.location) {
					keep.add(file)
				}
			})
		}
		if err != nil {
			return fmt.Errorf("%s: %w", v.key, err)
		}
	}
	var failures []error
	for i, v := range tables {
		if len(strays[i]) > 0 && slices.ContainsFunc(unreadable, v.mayShareFilesWith) {
			failures = append(failures, fmt.Errorf("%s may share a directory with a table that cannot be read", v.key))
			continue
		}
		failures = append(failures, v.files.RemoveAll(ctx, slices.DeleteFunc(strays[i], keep.has)))
	}
	return errors.Join(failures...)
}

// loadGraph returns a graph's tables, and the metadata locations of those that cannot be read.
func (l *Lake) loadGraph(ctx context.Context, graph string) (tables []*version, unreadable []string, err error) {
	keys, err := l.Tables(ctx, graph)
	if err != nil && !errors.Is(err, backend.ErrNoGraph) {
		return nil, nil, err
	}
	for _, key := range keys {
		var v *version
		location, err := l.catalog.Location(ctx, graph, key)
		if err == nil {
			v, err = l.loadAt(ctx, graph, key, location)
		}
		switch {
		case errors.Is(err, backend.ErrCatalog) || ctx.Err() != nil:
			return nil, nil, errors.Join(err, ctx.Err())
		case err != nil:
			unreadable = append(unreadable, location)
		default:
			tables = append(tables, v)
		}
	}
	return tables, unreadable, nil
}

// mayShareFilesWith judges another table by the place of its metadata file alone.
func (v *version) mayShareFilesWith(metadataLocation string) bool {
	home := canonical(v.meta.Location())
	return inside(canonical(metadataLocation), home) || !inside(canonical(v.dataDir()), home) || !inside(canonical(v.metadataDir()), home)
}

func madeBy(nonce, location string) bool {
	name := path.Base(location)
	return strings.Contains(name, nonce) || strings.Contains(name, metadataTag(nonce))
}

func (v *version) filesOfRun(ctx context.Context, nonce string, except names) (locations []string, err error) {
	for _, dir := range []string{v.dataDir(), v.metadataDir()} {
		if err := v.files.Walk(ctx, dir, func(file storedFile) error {
			if madeBy(nonce, file.location) && !except.has(file.location) {
				locations = append(locations, file.location)
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return locations, nil
}
