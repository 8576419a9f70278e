package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/unjam-dev/unjam/internal/exit"
	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/owner"
	"github.com/unjam-dev/unjam/internal/sys/proc"
	"github.com/unjam-dev/unjam/internal/sys/runas"
	"github.com/unjam-dev/unjam/internal/sys/safefile"
)

// The socket is not in $TMPDIR or $XDG_RUNTIME_DIR: its path must be short,
// and another user must reach it whatever environment started the owner.
const (
	socketParent = "/tmp"
	socketPrefix = "unjamd-"
)

// claim is the exclusive hold on a root, and the socket that it advertises.
type claim struct {
	root   string
	flock  *os.File
	lock   owner.Lock
	socket net.Listener
}

// actAsOwnerOf makes root give up its powers for those of the directory's owner.
func actAsOwnerOf(dir string) error {
	user, err := runas.For(dir)
	if err != nil {
		return err
	}
	return user.Become()
}

func mustOwn(root string) error {
	info, err := os.Stat(root)
	if err != nil {
		return err
	}
	if uid := owner.UIDOf(info); uid != os.Geteuid() {
		return fmt.Errorf("%s belongs to %s, so only that user or root can start its owner, and none is running that you can reach", root, runas.NameOf(uid))
	}
	return nil
}

func takeClaim(ctx context.Context, root string, onDemand bool) (_ *claim, err error) {
	// An owner that is exiting lets go a moment after it stops answering.
	flock, err := safefile.Flock(ctx, owner.ClusterFile(root, owner.FlockFile), os.O_RDWR|os.O_CREATE, 0o600, 100*time.Millisecond)
	if errors.Is(err, safefile.ErrLocked) {
		holder, _ := owner.ReadLock(root)
		return nil, exit.Errorf(exit.Busy, "%s already has an owner (pid %d on %s); unjam stop ends it", root, holder.PID, holder.Host)
	}
	if err != nil {
		return nil, err
	}
	c := &claim{root: root, flock: flock}
	defer func() {
		if err != nil {
			c.release()
		}
	}()
	if dead, err := owner.ReadLock(root); err == nil && dead.Host == proc.Host() {
		removeSocket(dead.Socket)
	}

	dir, err := os.MkdirTemp(socketParent, socketPrefix)
	if err != nil {
		return nil, err
	}
	c.lock = owner.Lock{
		Version: 1, LockID: ulid.Make().String(), Operation: "serve", CreatedAt: time.Now().UTC(), PID: os.Getpid(), Host: proc.Host(),
		Socket: filepath.Join(dir, "socket"), Protocol: owner.Protocol, Build: owner.Build(), OnDemand: onDemand,
	}
	if c.socket, err = new(net.ListenConfig).Listen(ctx, "unix", c.lock.Socket); err != nil {
		return nil, err
	}
	// Anyone may connect. The kernel says who did, and the policy what they may do.
	if err := errors.Join(os.Chmod(c.lock.Socket, 0o666), os.Chmod(dir, 0o711)); err != nil {
		return nil, err
	}
	description, err := json.MarshalIndent(c.lock, "", "  ")
	if err != nil {
		return nil, err
	}
	return c, safefile.Write(owner.ClusterFile(root, owner.LockFile), description, safefile.PermIn(filepath.Join(root, ledger.ClusterDir))&0o644)
}

func removeSocket(path string) {
	if dir := filepath.Dir(path); filepath.Dir(dir) == socketParent && strings.HasPrefix(filepath.Base(dir), socketPrefix) {
		_ = os.Remove(path)
		_ = os.Remove(dir)
	}
}

// held reports whether our flock is still on the root's lock file. If that was removed, another owner could start.
func (c *claim) held() bool {
	ours, err := c.flock.Stat()
	if err != nil {
		return true
	}
	there, err := os.Lstat(c.flock.Name())
	return err == nil && os.SameFile(ours, there) || err != nil && !safefile.Missing(err)
}

func (c *claim) release() {
	if c.socket != nil {
		_ = c.socket.Close()
	}
	removeSocket(c.lock.Socket)
	if lock, err := owner.ReadLock(c.root); err == nil && lock.LockID == c.lock.LockID {
		_ = os.Remove(owner.ClusterFile(c.root, owner.LockFile))
	}
	_ = c.flock.Close()
}
