package proc

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Descriptor is a file that a process has open.
type Descriptor struct {
	Process Process
	FD      string
	Target  string // the path as that process's mount namespace spells it
}

// descriptorIndex is keyed by base name, so that only likely matches are ever stat'ed:
// a stat through a descriptor on a dead network mount would hang.
type descriptorIndex map[string][]Descriptor

func (t *Table) readDescriptors() descriptorIndex {
	index := descriptorIndex{}
	for _, p := range t.All() {
		entries, _ := os.ReadDir(p.Link("fd")) // another user's are closed to us
		for _, entry := range entries {
			if target, err := os.Readlink(p.Link("fd/" + entry.Name())); err == nil && filepath.IsAbs(target) {
				name := filepath.Base(target)
				index[name] = append(index[name], Descriptor{Process: p, FD: entry.Name(), Target: target})
			}
		}
	}
	return index
}

// OpenOn returns the descriptors open on path, among the processes that we may inspect.
func (t *Table) OpenOn(path string, info fs.FileInfo) []Descriptor {
	return slices.DeleteFunc(slices.Clone(t.descriptors()[filepath.Base(path)]), func(d Descriptor) bool {
		opened, err := os.Stat(d.Process.Link("fd/" + d.FD))
		return err != nil || !os.SameFile(info, opened)
	})
}

// Writable reports whether the descriptor was opened for writing, which the link's own mode shows.
func (d Descriptor) Writable() bool {
	link, err := os.Lstat(d.Process.Link("fd/" + d.FD))
	return err == nil && link.Mode()&0o200 != 0
}
