package lake

import (
	"context"
	"path"
	"slices"
	"strings"
)

// lineage is the metadata files that the catalog has pointed to, as far back as they can be followed.
type lineage struct {
	files names
	// first is the lowest number among them.
	first int
}

// lineage follows the metadata log, and then the log of its oldest file, and so on.
func (l *Lake) lineage(ctx context.Context, v *version) lineage {
	line := lineage{files: names{}, first: metadataNumber(v.location)}
	line.files.add(reference{location: v.location})
	for {
		log := slices.Collect(v.meta.PreviousFiles())
		if len(log) == 0 || line.files.has(log[0].MetadataFile) {
			return line
		}
		for _, entry := range log {
			line.files.add(reference{location: entry.MetadataFile})
			line.first = min(line.first, metadataNumber(entry.MetadataFile))
		}
		var err error
		if v, err = l.loadAt(ctx, v.graph, v.key, log[0].MetadataFile); err != nil {
			return line
		}
	}
}

// excludes reports whether a metadata file is known never to have been the catalog's.
func (line lineage) excludes(location string) bool {
	number := metadataNumber(location)
	return !line.files.has(location) && (number < 0 || number >= line.first)
}

// strayMetadata picks, of the table's unreferenced metadata files, those that the catalog never pointed to. If they
// show that the table has gone on elsewhere, it also returns the newest. A failed commit leaves just one, with no child.
func (l *Lake) strayMetadata(ctx context.Context, v *version, own []storedFile) (strays []storedFile, elsewhere string, err error) {
	if len(own) == 0 {
		return nil, "", nil
	}
	line := l.lineage(ctx, v)
	strays = slices.DeleteFunc(slices.Clone(own), func(file storedFile) bool { return !line.excludes(file.location) })
	slices.SortFunc(strays, func(a, b storedFile) int { return metadataNumber(b.location) - metadataNumber(a.location) })
	current := metadataNumber(v.location)
	for _, file := range strays {
		number := metadataNumber(file.location)
		// In a Hadoop table, to have the name vN is to be committed.
		if current >= 0 && number > current+1 || number >= 0 && strings.HasPrefix(path.Base(file.location), "v") {
			return strays, file.location, nil
		}
		stray, err := l.loadAt(ctx, v.graph, v.key, file.location)
		if passing(err) {
			return nil, "", err
		}
		if err != nil {
			continue
		}
		if log := slices.Collect(stray.meta.PreviousFiles()); len(log) > 0 && line.excludes(log[len(log)-1].MetadataFile) {
			return strays, file.location, nil
		}
	}
	return strays, "", context.Cause(ctx)
}
