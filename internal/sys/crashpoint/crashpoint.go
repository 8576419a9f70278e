// Package crashpoint names the steps between which a process must be safe to kill,
// so that tests can kill the shipped programs exactly there.
package crashpoint

import (
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
)

// Variable holds a point's name, or a number n for the nth point that the process reaches.
const Variable = "UNJAM_CRASH_AT"

var (
	target  = os.Getenv(Variable)
	reached atomic.Int64
)

// Reached kills the process with SIGKILL if Variable asks for this point.
func Reached(name string) {
	if target == "" {
		return
	}
	if n := reached.Add(1); target == name || target == strconv.FormatInt(n, 10) {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}
