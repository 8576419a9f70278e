package proc

import (
	"iter"
	"os"
)

// Descriptors yields every open file of the processes that we may inspect.
func (t *Table) Descriptors() iter.Seq[Descriptor] {
	return func(yield func(Descriptor) bool) {
		for _, named := range t.descriptors() {
			for _, d := range named {
				if !yield(d) {
					return
				}
			}
		}
	}
}

// Is reports whether two lines describe one lock, though one may come from the kernel's list and one from a descriptor.
func (l FileLock) Is(other FileLock) bool {
	l.Ordinal = other.Ordinal
	return l == other
}

// SingleThreaded reports whether p can do nothing else while it waits.
func (p Process) SingleThreaded() bool {
	threads, _ := os.ReadDir(p.Link("task"))
	return len(threads) == 1
}
