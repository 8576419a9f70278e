package proc

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// FileLock is one line of the kernel's lock list.
type FileLock struct {
	Ordinal string // shared by a lock and its waiters, within one reading
	Kind    string // FLOCK, POSIX or OFDLCK, among others
	Write   bool
	Waiting bool
	PID     int // who took it, which for a flock need not be who holds it; -1 for an OFD lock
	Device  string
	Inode   uint64
	Start   string
	End     string
}

// ParseFileLock reads a line of /proc/locks, or what follows "lock:" in an fdinfo file.
func ParseFileLock(line string) (FileLock, bool) {
	fields := strings.Fields(line)
	waiting := len(fields) > 1 && fields[1] == "->"
	if waiting {
		fields = slices.Delete(fields, 1, 2)
	}
	if len(fields) < 8 {
		return FileLock{}, false
	}
	lock := FileLock{Ordinal: fields[0], Kind: fields[1], Write: fields[3] == "WRITE", Waiting: waiting, Start: fields[6], End: fields[7]}
	var major, minor uint32
	if _, err := fmt.Sscanf(fields[5], "%x:%x:%d", &major, &minor, &lock.Inode); err != nil {
		return FileLock{}, false
	}
	lock.Device = fmt.Sprintf("%d:%d", major, minor)
	lock.PID, _ = strconv.Atoi(fields[4])
	return lock, true
}

func readFileLocks(path, prefix string) ([]FileLock, error) {
	content, err := os.ReadFile(path)
	var found []FileLock
	for line := range strings.Lines(string(content)) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			if lock, ok := ParseFileLock(rest); ok {
				found = append(found, lock)
			}
		}
	}
	return found, err
}

// FileLocks returns the kernel's lock list. In a container it lacks the locks of outside processes.
func FileLocks() ([]FileLock, error) { return readFileLocks("/proc/locks", "") }

// Locks returns the locks held through this descriptor, inherited ones included.
func (d Descriptor) Locks() []FileLock {
	held, _ := readFileLocks(d.Process.Link("fdinfo/"+d.FD), "lock:")
	return held
}

// Covers reports whether lock is on the file at path. On overlay and btrfs mounts the kernel
// lists the mount's device rather than the one that stat reports, so either will do.
func (t *Table) Covers(lock FileLock, path string, info fs.FileInfo) bool {
	stat := info.Sys().(*syscall.Stat_t)
	if stat.Ino != lock.Inode {
		return false
	}
	device := uint64(stat.Dev) //nolint:unconvert // narrower on some systems
	if lock.Device == fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device)) {
		return true
	}
	mount := t.mountOf(path)
	return mount != nil && mount.MajorMinorVer == lock.Device
}

// Flock is what can be learned of a file's flock(2) without trying to take it.
type Flock struct {
	Held    bool
	Taker   int       // the pid that took it, which may since have died; 0 if unknown
	Holders []Process // those that we may inspect
	Doubt   string    // when not Held: why it may be held all the same
}

// FlockOn looks up the flock on path.
func (t *Table) FlockOn(path string) (Flock, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Flock{}, err
	}
	listed, err := FileLocks()
	if err != nil {
		return Flock{Doubt: "this system does not list its file locks"}, nil //nolint:nilerr // a doubt, not a failure
	}
	var flock Flock
	for _, lock := range listed {
		if heldFlock(lock) && t.Covers(lock, path, info) {
			flock.Held, flock.Taker = true, lock.PID
		}
	}
	if flock.Held || Contained() {
		for _, d := range t.OpenOn(path, info) {
			if slices.ContainsFunc(d.Locks(), heldFlock) && !slices.Contains(flock.Holders, d.Process) {
				flock.Held, flock.Holders = true, append(flock.Holders, d.Process)
			}
		}
	}
	if !flock.Held {
		flock.Doubt = t.Elsewhere(path)
	}
	return flock, nil
}

func heldFlock(lock FileLock) bool { return lock.Kind == "FLOCK" && !lock.Waiting }
