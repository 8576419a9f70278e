package child

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/unjam-dev/unjam/internal/sys/proc"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

// endsWithUs has the kernel ask the command to stop if we are killed outright.
func endsWithUs() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }

// adoptOrphans makes whatever the command leaves running our own child, instead of init's.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// await returns once the command and its orphans have ended, but for daemons, which never would.
// stopping returns the signal that we were sent, if any.
func await(cmd *exec.Cmd, stopping func() syscall.Signal, tell func(string)) {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	defer signal.Stop(ended)
	for !hasExited(cmd.Process.Pid) {
		<-ended
		orphans(cmd.Process.Pid) // or a long command would fill the process table
	}
	sent := map[proc.Process]syscall.Signal{}
	for since, told := time.Now(), false; ; {
		workers, daemons := orphans(cmd.Process.Pid)
		if len(workers) == 0 {
			if len(daemons) > 0 {
				tell("the command left a daemon, which the lock does not cover: " + names(daemons))
			}
			return
		}
		if !told && time.Since(since) > time.Second {
			told = true
			tell("the command has ended; keeping the lock for what it left running: " + names(workers))
		}
		s := stopping()
		if s == syscall.SIGINT || s == syscall.SIGQUIT {
			s = syscall.SIGTERM // a shell has its background jobs ignore the typed ones
		}
		for _, p := range workers {
			if sent[p] != s {
				sent[p] = s
				_ = syscall.Kill(p.PID, s) // our child keeps its pid until we collect it
			}
		}
		select {
		case <-ended:
		case <-time.After(200 * time.Millisecond): // to see one become a daemon
		}
	}
}

func hasExited(pid int) bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT|unix.WNOHANG, nil)
	return err != nil || info.Signo != 0
}

// orphans collects the adopted children that have ended, and returns the rest. A daemon has a session of its own.
func orphans(command int) (workers, daemons []proc.Process) {
	ours, _ := unix.Getsid(0)
	for again := true; again; { // one that ended while we looked may have left children
		workers, daemons, again = nil, nil, false
		for _, p := range proc.Look().Children() {
			switch session, _ := unix.Getsid(p.PID); {
			case p.PID == command:
			case p.Zombie:
				collected, _ := unix.Wait4(p.PID, nil, unix.WNOHANG, nil)
				again = again || collected > 0
			case session == ours:
				workers = append(workers, p)
			default:
				daemons = append(daemons, p)
			}
		}
	}
	return workers, daemons
}

func names(processes []proc.Process) string {
	var names []string
	for _, p := range processes {
		names = append(names, p.String())
	}
	return text.Some(names, 3)
}
