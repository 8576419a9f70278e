package proc

import (
	"os"
	"strings"
	"sync"
)

// PIDSpace identifies our pid namespace in this boot of this machine: two processes that
// have the same mean the same by a pid. It is empty where that cannot be told.
var PIDSpace = sync.OnceValue(func() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if bootErr != nil || err != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + " " + namespace
})
