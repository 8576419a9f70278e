package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
)

// The kernel gives the first pid namespace this inode on every host.
const hostPIDNamespace = "pid:[4026531836]"

var networkFileSystems = []string{
	"nfs", "nfs4", "cifs", "smb3", "smbfs", "9p", "afs", "ceph", "lustre", "gfs2", "ocfs2", "gpfs", "beegfs",
	"virtiofs", "vboxsf", "drvfs", "fakeowner", "fuse",
}

// Contained reports whether we run in a pid namespace of our own, blind to the host's processes.
var Contained = sync.OnceValue(func() bool {
	namespace, err := os.Readlink("/proc/self/ns/pid")
	return err == nil && namespace != hostPIDNamespace
})

// Hidden says why All may lack other users' processes, or "" if it lists them.
func (t *Table) Hidden() string {
	if _, err := t.boot(); err != nil {
		return "this system has no readable /proc, so its processes cannot be inspected"
	}
	if _, err := t.Get(1); err != nil {
		return "/proc hides other users' processes (hidepid); running as root would show them"
	}
	return ""
}

// Elsewhere says why a process that we cannot see at all, on another host or outside
// our container, could be using path. It returns "" if only this host's processes can.
func (t *Table) Elsewhere(path string) string {
	mount := t.mountOf(path)
	if mount == nil {
		return ""
	}
	family, _, _ := strings.Cut(mount.FSType, ".")
	private := mount.FSType == "fuse.fuse-overlayfs"
	switch {
	case slices.Contains(networkFileSystems, family) && !private:
		return fmt.Sprintf("%s is a %s mount, which other hosts may use", mount.MountPoint, mount.FSType)
	case Contained() && !private && !t.containersOwn(mount):
		return fmt.Sprintf("this is a container, and %s may be shared with its host, whose processes cannot be seen from here", mount.MountPoint)
	}
	return ""
}

// containersOwn recognises a scratch mount, an image's root, and the root of a whole booted system.
func (t *Table) containersOwn(mount *procfs.MountInfo) bool {
	if mount.FSType == "tmpfs" {
		return mount.Root == "/"
	}
	first, _ := t.Get(1)
	return mount.MountPoint == "/" &&
		(mount.FSType == "overlay" || mount.Root != "/" || first.Name == "systemd" || first.Name == "init")
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// mountOf returns the mount that holds path: the last listed among the deepest.
func (t *Table) mountOf(path string) *procfs.MountInfo {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	mounts, _ := t.mounts()
	var found *procfs.MountInfo
	for _, mount := range mounts {
		point := strings.TrimSuffix(mountEscapes.Replace(mount.MountPoint), "/")
		if strings.HasPrefix(path+"/", point+"/") && (found == nil || len(mount.MountPoint) >= len(found.MountPoint)) {
			found = mount
		}
	}
	return found
}
