//go:build !linux

package child

import (
	"os/exec"
	"syscall"
)

func awaitExit(cmd *exec.Cmd) { _ = cmd.Wait() }

func endsWithUs() *syscall.SysProcAttr { return nil }
