package lake

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/unjam-dev/unjam/internal/sys/crashpoint"
)

// draft is a set of new files that stand or fall together. It learns of each
// as it is created, since the library does not report all that it leaves behind.
type draft struct {
	files storage

	mu        sync.Mutex
	created   []string
	discarded bool
}

func (d *draft) create(location string) (icebergio.FileWriter, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// The library's writers can outlive the call that started them.
	if d.discarded {
		return nil, errors.New("the rewrite was abandoned")
	}
	file, err := d.files.Create(location)
	if err == nil {
		d.created = append(d.created, location)
		crashpoint.Reached("table-file")
	}
	return file, err
}

func (d *draft) write(location string, data []byte) error {
	file, err := d.create(location)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func (d *draft) locations() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.created
}

// sync makes the names of the files durable.
func (d *draft) sync() error {
	synced := map[string]bool{}
	for _, location := range d.locations() {
		dir := location[:strings.LastIndexByte(location, '/')]
		if synced[dir] {
			continue
		}
		synced[dir] = true
		if err := d.files.SyncDir(dir); err != nil {
			return err
		}
	}
	return nil
}

// discard removes the files. One that stays is only litter, which a repair can find by its name.
func (d *draft) discard() {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.discarded = true
	for _, location := range d.created {
		_ = d.files.Remove(location)
	}
	d.created = nil
}

// outputIO gives the library's Parquet writer a directory of our choosing. Its
// own locations pass through a URL parser, which mangles spaces and the like.
type outputIO struct {
	storage
	draft *draft
	// prefix is the directory and the start of each file's name.
	prefix string
}

func (o outputIO) location(libraryName string) string {
	return o.prefix + libraryName[strings.LastIndexByte(libraryName, '/')+1:]
}

func (o outputIO) Create(name string) (icebergio.FileWriter, error) {
	return o.draft.create(o.location(name))
}

func (o outputIO) WriteFile(name string, data []byte) error {
	return o.draft.write(o.location(name), data)
}

func (o outputIO) Remove(name string) error { return o.storage.Remove(o.location(name)) }

func (v *version) directory(property, fallback string) string {
	dir := v.meta.Properties().Get(property, strings.TrimRight(v.meta.Location(), "/")+"/"+fallback)
	return strings.TrimRight(dir, "/")
}

func (v *version) dataDir() string     { return v.directory(table.WriteDataPathKey, "data") }
func (v *version) metadataDir() string { return v.directory(table.WriteMetadataPathKey, "metadata") }

// closeInto closes a file that was only read.
func closeInto(file io.Closer, err *error) {
	if closeErr := file.Close(); closeErr != nil && *err == nil {
		*err = fmt.Errorf("close: %w", closeErr)
	}
}
