package runas

import (
	"errors"
	"fmt"
	"syscall"
)

// Become makes this whole process u for good, for a program that has only u's work to do.
func (u *User) Become() error {
	if u == nil {
		return nil
	}
	groups := make([]int, len(u.credential.Groups))
	for i, gid := range u.credential.Groups {
		groups[i] = int(gid)
	}
	if err := errors.Join(syscall.Setgroups(groups), syscall.Setgid(int(u.credential.Gid)), syscall.Setuid(int(u.credential.Uid))); err != nil {
		return fmt.Errorf("become %s: %w", u.Name, err)
	}
	return nil
}
