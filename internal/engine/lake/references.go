package lake

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// reference is a file that a table needs.
type reference struct {
	location string
	// size is zero where nothing records it.
	size int64
	// rows is set for a data or delete file.
	rows bool
}

// unreadableError is a manifest or manifest list that a snapshot cannot be read without.
type unreadableError struct {
	location string
	cause    error
}

func (e *unreadableError) Error() string {
	if strings.Contains(e.cause.Error(), path.Base(e.location)) {
		return e.cause.Error()
	}
	return fmt.Sprintf("read %s: %v", e.location, e.cause)
}

func (e *unreadableError) Unwrap() error { return e.cause }

// tracer follows snapshots down to their files. It holds the manifests and lists
// whose files it has reported, and so reads each once, however many snapshots share it.
type tracer map[string]bool

// trace reports the files of a snapshot, but for those of manifests that it has seen.
func (seen tracer) trace(ctx context.Context, files storage, snapshot table.Snapshot, report func(reference)) error {
	if seen[snapshot.ManifestList] {
		return nil
	}
	manifests, err := snapshot.Manifests(files)
	if err != nil {
		return &unreadableError{snapshot.ManifestList, err}
	}
	if err := checkListComplete(snapshot, manifests); err != nil {
		return &unreadableError{snapshot.ManifestList, err}
	}
	for _, manifest := range manifests {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if seen[manifest.FilePath()] {
			continue
		}
		live, err := readManifest(files, manifest)
		if err != nil {
			return &unreadableError{manifest.FilePath(), err}
		}
		seen[manifest.FilePath()] = true
		report(reference{location: manifest.FilePath()})
		for _, entry := range live {
			report(reference{entry.DataFile().FilePath(), entry.DataFile().FileSizeBytes(), true})
		}
	}
	if snapshot.ManifestList != "" {
		seen[snapshot.ManifestList] = true
		report(reference{location: snapshot.ManifestList})
	}
	return nil
}

// checkListComplete catches a manifest list that was cut short at a block boundary, which still parses.
func checkListComplete(snapshot table.Snapshot, manifests []iceberg.ManifestFile) error {
	if snapshot.Summary == nil {
		return nil
	}
	var listed int64
	for _, manifest := range manifests {
		added, existing := manifest.AddedDataFiles(), manifest.ExistingDataFiles()
		if added < 0 || existing < 0 {
			return nil
		}
		listed += int64(added) + int64(existing)
	}
	// The totals drift under some writers, so only what the snapshot itself added is held against it.
	summary := snapshot.Summary.Properties
	if added := summary.GetInt64("added-data-files", 0); listed < added {
		return fmt.Errorf("it lists %d files, but its snapshot added %d", listed, added)
	}
	if total := summary.GetInt64("total-data-files", 0); len(manifests) == 0 && total > 0 && summary.GetInt64("deleted-data-files", 0) == 0 {
		return fmt.Errorf("it is empty, but its snapshot has %d files", total)
	}
	return nil
}

// sideFiles lists what the metadata names apart from its snapshots: itself, its log, and the statistics of all but the snapshots left out.
func (v *version) sideFiles(without map[int64]bool) []string {
	locations := []string{v.location}
	for entry := range v.meta.PreviousFiles() {
		locations = append(locations, entry.MetadataFile)
	}
	for file := range v.meta.Statistics() {
		if !without[file.SnapshotID] {
			locations = append(locations, file.StatisticsPath)
		}
	}
	for file := range v.meta.PartitionStatistics() {
		if !without[file.SnapshotID] {
			locations = append(locations, file.StatisticsPath)
		}
	}
	return locations
}

// traceAll reports every file that the table would refer to without some of its snapshots.
func (seen tracer) traceAll(ctx context.Context, v *version, without map[int64]bool, report func(reference)) error {
	for _, location := range v.sideFiles(without) {
		report(reference{location: location})
	}
	for _, snapshot := range v.meta.Snapshots() {
		if without[snapshot.SnapshotID] {
			continue
		}
		if err := seen.trace(ctx, v.files, snapshot, report); err != nil {
			return err
		}
	}
	return nil
}

// names is a set of files known by their last names alone, since a directory
// has too many spellings: schemes, links, mounts, escapes. It errs towards having a file.
type names map[string]bool

func (n names) add(file reference) {
	n[strings.Clone(path.Base(file.location))] = true
	for _, spelling := range spellings(file.location) {
		n[strings.Clone(path.Base(spelling))] = true
	}
}

func (n names) has(location string) bool { return n[path.Base(location)] }

// spellings lists the files that a location may mean, since some writers decode percent signs and others do not.
func spellings(location string) []string {
	all := []string{canonical(location)}
	if decoded, err := url.PathUnescape(location); err == nil && decoded != location {
		all = append(all, canonical(decoded))
	}
	return all
}

// canonical spells a location as a walk of a canonical directory above it would.
func canonical(location string) string {
	if onS3(location) {
		_, rest, _ := strings.Cut(location, "://")
		return "s3://" + strings.TrimRight(rest, "/")
	}
	local, err := localPath(location)
	if err != nil {
		return location
	}
	return resolveLinks(local)
}

// resolveLinks resolves as much of a path as exists.
func resolveLinks(local string) string {
	if resolved, err := filepath.EvalSymlinks(local); err == nil {
		return resolved
	}
	if local = filepath.Clean(local); local == "/" {
		return local
	}
	return filepath.Join(resolveLinks(filepath.Dir(local)), filepath.Base(local))
}

// parent is path.Dir for a canonical location, and is empty at the top.
func parent(location string) string { return location[:max(0, strings.LastIndexByte(location, '/'))] }

// inside reports whether one canonical location is the other or below it.
func inside(location, dir string) bool {
	rest, ok := strings.CutPrefix(location, strings.TrimSuffix(dir, "/"))
	return ok && (rest == "" || rest[0] == '/')
}
