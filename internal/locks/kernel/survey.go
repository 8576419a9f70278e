package kernel

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/unjam-dev/unjam/internal/finding"
	"github.com/unjam-dev/unjam/internal/place"
	"github.com/unjam-dev/unjam/internal/sys/proc"
)

// survey is one reading of the kernel's lock list.
type survey struct {
	procs  *proc.Table
	listed []proc.FileLock
}

type fileID struct {
	device string
	inode  uint64
}

func fileOf(l proc.FileLock) fileID { return fileID{l.Device, l.Inode} }

// lockedFile is a file, and everything about the locks on it.
type lockedFile struct {
	path     string
	info     fs.FileInfo
	unlinked bool
	held     []proc.FileLock
	holders  []proc.Process
	waiting  []proc.FileLock
}

func (f *lockedFile) add(l proc.FileLock) {
	if l.Waiting {
		f.waiting = append(f.waiting, l)
	} else if !slices.ContainsFunc(f.held, l.Is) {
		f.held = append(f.held, l)
	}
}

func (f *lockedFile) addHolder(p proc.Process) {
	if !slices.Contains(f.holders, p) {
		f.holders = append(f.holders, p)
	}
}

// findings describes the locked files under dirs, and those among likely.
func (s survey) findings(dirs, likely []string) []finding.Finding {
	files := s.opened(dirs)
	s.addLikely(files, likely)
	for _, l := range s.listed {
		if file := files[fileOf(l)]; file != nil {
			file.add(l)
		}
	}
	waits := s.waits()
	var found []finding.Finding
	for _, file := range slices.SortedFunc(maps.Values(files), func(a, b *lockedFile) int { return cmp.Compare(a.path, b.path) }) {
		if f, ok := s.describe(file, waits); ok {
			found = append(found, f)
		}
	}
	return found
}

// opened finds locks through the descriptors that hold them, which also shows who inherited one.
func (s survey) opened(dirs []string) map[fileID]*lockedFile {
	files := map[fileID]*lockedFile{}
	for d := range s.procs.Descriptors() {
		path, unlinked := strings.CutSuffix(d.Target, " (deleted)")
		if !slices.ContainsFunc(dirs, func(dir string) bool { return place.Within(dir, path) }) {
			continue
		}
		for _, l := range d.Locks() {
			if kindNames[l.Kind] == "" {
				continue
			}
			if files[fileOf(l)] == nil {
				// In another mount namespace the same path can be another file.
				opened, err := os.Stat(d.Process.Link("fd/" + d.FD))
				if named, missing := os.Lstat(path); err != nil || !unlinked && (missing != nil || !os.SameFile(opened, named)) {
					continue
				}
				files[fileOf(l)] = &lockedFile{path: path, info: opened, unlinked: unlinked}
			}
			files[fileOf(l)].add(l)
			files[fileOf(l)].addHolder(d.Process)
		}
	}
	return files
}

// addLikely matches the locks that are still unexplained against files that look like lock files.
func (s survey) addLikely(files map[fileID]*lockedFile, likely []string) {
	unexplained := map[uint64][]proc.FileLock{}
	for _, l := range s.listed {
		if files[fileOf(l)] == nil {
			unexplained[l.Inode] = append(unexplained[l.Inode], l)
		}
	}
	if len(unexplained) == 0 {
		return
	}
	for _, path := range likely {
		info, err := os.Lstat(path)
		if err != nil {
			continue
		}
		for _, l := range unexplained[inodeOf(info)] {
			if files[fileOf(l)] != nil || !s.procs.Covers(l, path, info) {
				continue
			}
			file := &lockedFile{path: path, info: info}
			for _, d := range s.procs.OpenOn(path, info) {
				if len(d.Locks()) > 0 {
					file.addHolder(d.Process)
				}
			}
			files[fileOf(l)] = file
		}
	}
}

// waits maps each blocked process to the blocked processes that hold what it waits for.
type waits map[int][]int

// waits covers the whole host, since a cycle can pass through files outside the place.
func (s survey) waits() waits {
	blockers, holds := map[string]proc.FileLock{}, map[int][]proc.FileLock{}
	for _, l := range s.listed {
		if !l.Waiting {
			blockers[l.Ordinal] = l
		} else if l.PID > 0 {
			holds[l.PID] = nil
		}
	}
	if len(holds) == 0 {
		return nil
	}
	for _, l := range blockers {
		if held, blocked := holds[l.PID]; blocked {
			holds[l.PID] = append(held, l)
		}
	}
	for d := range s.procs.Descriptors() {
		if held, blocked := holds[d.Process.PID]; blocked {
			holds[d.Process.PID] = append(held, d.Locks()...)
		}
	}
	graph := waits{}
	for _, l := range s.listed {
		if !l.Waiting || l.PID <= 0 {
			continue
		}
		for _, pid := range slices.Sorted(maps.Keys(holds)) {
			// Another thread of a process can still release what the process waits for.
			if slices.ContainsFunc(holds[pid], blockers[l.Ordinal].Is) && (pid != l.PID || proc.Process{PID: pid}.SingleThreaded()) {
				graph[l.PID] = append(graph[l.PID], pid)
			}
		}
	}
	return graph
}

// cycleThrough returns a chain of waits that leads from start back to start, or nil.
func (w waits) cycleThrough(start int) []int {
	seen := map[int]bool{}
	var follow func(chain []int) []int
	follow = func(chain []int) []int {
		for _, next := range w[chain[len(chain)-1]] {
			if next == start {
				return append(chain, next)
			}
			if !seen[next] {
				seen[next] = true
				if cycle := follow(append(chain, next)); cycle != nil {
					return cycle
				}
			}
		}
		return nil
	}
	return follow([]int{start})
}
