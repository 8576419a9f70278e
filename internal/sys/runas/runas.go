// Package runas lets root work in another user's directory as that user, so that it leaves
// nothing there that the user cannot write, and runs none of that user's programs with its own powers.
package runas

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// User is an account to act as. A nil *User is the current one, and its methods change nothing.
type User struct {
	Name       string
	home       string
	credential syscall.Credential
}

var users sync.Map // [2]uint32{uid, gid} to *User: a scan asks once per repository

// For returns the owner of dir if the current user is root and dir is someone else's, and nil otherwise.
func For(dir string) (*User, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	var stat syscall.Stat_t
	if err := syscall.Stat(dir, &stat); err != nil {
		return nil, fmt.Errorf("find the owner of %s: %w", dir, err)
	}
	if stat.Uid == 0 {
		return nil, nil
	}
	key := [2]uint32{stat.Uid, stat.Gid}
	known, ok := users.Load(key)
	if !ok {
		known, _ = users.LoadOrStore(key, lookup(stat.Uid, stat.Gid))
	}
	return known.(*User), nil
}

// lookup falls back on the directory's group for a uid with no account, as in many containers.
func lookup(uid, dirGID uint32) *User {
	id := strconv.FormatUint(uint64(uid), 10)
	owner := &User{Name: id, home: "/nonexistent", credential: syscall.Credential{Uid: uid, Gid: dirGID}}
	account, err := user.LookupId(id)
	if err != nil {
		return owner
	}
	owner.Name, owner.home = account.Username, account.HomeDir
	if gid, err := strconv.ParseUint(account.Gid, 10, 32); err == nil {
		owner.credential.Gid = uint32(gid)
	}
	groups, _ := account.GroupIds() // without them the child has fewer rights, never more
	for _, group := range groups {
		if gid, err := strconv.ParseUint(group, 10, 32); err == nil {
			owner.credential.Groups = append(owner.credential.Groups, uint32(gid))
		}
	}
	return owner
}

// NameOf returns the account name of uid, or the number if it has none.
func NameOf(uid int) string {
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return account.Username
	}
	return strconv.Itoa(uid)
}

// Apply makes cmd run as u. Root's environment may hold secrets and names root's directories,
// so only the harmless part of cmd.Env is kept: add other variables afterwards.
func (u *User) Apply(cmd *exec.Cmd) {
	if u == nil {
		return
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	credential := u.credential
	cmd.SysProcAttr.Credential = &credential
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(entry string) bool { return !harmless(entry) }),
		"HOME="+u.home, "USER="+u.Name, "LOGNAME="+u.Name)
}

func harmless(entry string) bool {
	return slices.ContainsFunc([]string{
		"PATH=", "TERM=", "TZ=", "LANG=", "LC_", "UNJAM_CRASH_AT=", "AGENT_LOCK_STALE_MINUTES=", "AGENT_LOCK_MUTEX_TIMEOUT=",
		"AWS_EC2_METADATA_DISABLED=", "GIT_CONFIG_NOSYSTEM=",
	}, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
}

// Command prepares program to run as u, even from a directory that u cannot enter, such as /root/go/bin.
// The program takes the first of cmd.ExtraFiles when u is not nil, so append to that list.
// Call release once the command has started.
func (u *User) Command(ctx context.Context, program string, args ...string) (cmd *exec.Cmd, release func(), err error) {
	cmd = exec.CommandContext(ctx, program, args...)
	if u == nil {
		return cmd, func() {}, nil
	}
	binary, err := os.Open(cmd.Path)
	if err != nil {
		return nil, nil, err
	}
	cmd.Dir, cmd.ExtraFiles = "/", []*os.File{binary}
	if runtime.GOOS == "linux" {
		cmd.Path = "/proc/self/fd/3"
	}
	u.Apply(cmd)
	return cmd, func() { _ = binary.Close() }, nil
}

// GroupsOf returns the ids of the groups that uid's account belongs to.
func GroupsOf(uid int) []string {
	account, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return nil
	}
	groups, _ := account.GroupIds()
	return groups
}

// Give makes u the owner of a file or directory that root has just created for it.
func (u *User) Give(path string) error {
	if u == nil {
		return nil
	}
	return os.Lchown(path, int(u.credential.Uid), int(u.credential.Gid))
}
