// Package child runs the command that a lock is held for, with the user's terminal and signals.
package child

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/unjam-dev/unjam/internal/exit"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

// gateScript waits for a line on descriptor 3, and then becomes the command under the same pid.
const gateScript = `read -r _ <&3 || exit 125; exec "$@" 3<&-`

// Child is a process that has its pid, but does not run the command until Run.
// So a lock can name it, and there is no moment at which the command runs without the lock.
type Child struct {
	cmd  *exec.Cmd
	gate *os.File
}

// Name names a command for others to read. Its arguments may hold secrets, and so may a first word that is no program's name.
func Name(argv []string) string {
	if _, err := exec.LookPath(argv[0]); err != nil {
		return "a command"
	}
	return text.Command(argv[0])
}

// Prepare starts the process. adjust may change its environment and add to its ExtraFiles.
// Call Collect from the same goroutine.
func Prepare(argv []string, adjust func(*exec.Cmd)) (*Child, error) {
	if _, err := exec.LookPath(argv[0]); err != nil && strings.ContainsAny(argv[0], "= ") { // the shell's error would quote it
		return nil, exit.Errorf(exit.Usage, "the command's first word is not a program; put env before NAME=value, or sh -c before a quoted line")
	}
	waiting, gate, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer waiting.Close()
	cmd := exec.Command("/bin/sh", append([]string{"-c", gateScript, "unjam"}, argv...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdin, os.Stdout, os.Stderr, []*os.File{waiting}
	cmd.SysProcAttr = endsWithUs()
	adjust(cmd)
	runtime.LockOSThread() // the parent whose death the kernel watches for is this thread
	if err := cmd.Start(); err != nil {
		runtime.UnlockOSThread()
		return nil, errors.Join(err, gate.Close())
	}
	return &Child{cmd: cmd, gate: gate}, nil
}

// PID returns the pid that the command will have.
func (c *Child) PID() int { return c.cmd.Process.Pid }

// Run runs the command to its end, passing signals on to it. Where the system allows, it also waits
// for what the command started, and the process stays a zombie until Collect, and so keeps its pid.
func (c *Child) Run(ctx context.Context, tell func(note string)) {
	var stopping atomic.Int32 // the last signal that we were sent
	signals := make(chan os.Signal, 4)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	defer close(signals)
	defer signal.Stop(signals)
	go func() {
		for s := range signals {
			stopping.Store(int32(s.(syscall.Signal)))
			if typed := s == syscall.SIGINT || s == syscall.SIGQUIT; !typed || !inForeground() {
				_ = c.cmd.Process.Signal(s)
			}
		}
	}()
	if ctx.Err() != nil { // a signal came before we listened for it
		stopping.Store(int32(syscall.SIGTERM))
		_ = c.cmd.Process.Signal(syscall.SIGTERM)
	}
	adoptOrphans()
	_, _ = c.gate.WriteString("\n") // if the process is gone, its status says why
	await(c.cmd, func() syscall.Signal { return syscall.Signal(stopping.Load()) }, tell)
}

// Collect returns the command's exit code as a shell would. Without Run, the command never runs.
func (c *Child) Collect() exit.Code {
	if c.gate.Close() == nil {
		_ = c.cmd.Wait()
		runtime.UnlockOSThread()
	}
	if status, ok := c.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exit.Code(128 + status.Signal())
	}
	return exit.Code(c.cmd.ProcessState.ExitCode())
}

// inForeground reports whether the terminal sends a typed signal to the command as well as to us.
func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}
