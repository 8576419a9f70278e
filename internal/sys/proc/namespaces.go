package proc

import (
	"fmt"
	"strings"
	"sync"
)

// Nested returns a function that lists the running processes that know themselves as pid in a pid
// namespace below ours, such as a container's. It reads the processes once, when first called.
func (t *Table) Nested() func(pid int) []Process {
	index := sync.OnceValue(func() map[int][]Process {
		index := map[int][]Process{}
		for _, p := range t.All() {
			if status, err := p.Status(); err == nil && len(status.NSpids) > 1 {
				for _, pid := range status.NSpids[1:] {
					index[int(pid)] = append(index[int(pid)], p)
				}
			}
		}
		return index
	})
	return func(pid int) []Process { return index()[pid] }
}

// Who names a held flock's holders as well as they can be known.
func (f Flock) Who() string {
	var names []string
	for _, p := range f.Holders {
		names = append(names, p.String())
	}
	switch taker, err := Look().Get(f.Taker); {
	case len(names) > 0:
		return strings.Join(names, ", ")
	case err == nil:
		return taker.String()
	case f.Taker > 0:
		return fmt.Sprintf("a process that cannot be inspected (pid %d took it)", f.Taker)
	}
	return "a process that cannot be seen from here"
}
