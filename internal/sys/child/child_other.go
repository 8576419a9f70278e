//go:build !linux

package child

import (
	"os/exec"
	"syscall"
)

func adoptOrphans() {}

func await(cmd *exec.Cmd, _ func() syscall.Signal, _ func(string)) { _ = cmd.Wait() }

func endsWithUs() *syscall.SysProcAttr { return nil }
