package main

import (
	"os"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory. It stands in for the minimum heap size that Go lacks.
var ballast []byte //nolint:unused // holding it is its use

// paceCollector lets the heap grow by half, plus 64 MiB, between collections. By Go's default, small
// rewrites spend a third of their time collecting, and large ones take twice the memory that they hold.
func paceCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, 128<<20)
		debug.SetGCPercent(50)
	}
}
