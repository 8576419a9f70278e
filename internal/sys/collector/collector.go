// Package collector keeps memory within a budget, or one and a half times the live heap if that is more.
// By Go's default, small rewrites spend much of their time collecting, and large ones take twice what they hold.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	budget     = 352 << 20
	maxGrowth  = 400 // percent
	liveMetric = "/gc/heap/live:bytes"
)

// With so few imports, this runs before the libraries' own initialisation, which allocates over 30 MB.
func init() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(maxGrowth)
		followLiveHeap(struct{}{})
	}
}

// followLiveHeap runs again after each collection. If it is late, that costs a collection and no memory.
func followLiveHeap(struct{}) {
	sample := []metrics.Sample{{Name: liveMetric}}
	metrics.Read(sample)
	live := int64(sample[0].Value.Uint64())
	debug.SetMemoryLimit(max(budget, live+live/2))
	runtime.AddCleanup(&sample[0], followLiveHeap, struct{}{})
}
