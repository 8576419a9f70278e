//go:build linux

package bench

import "testing"

func BenchmarkAcquire(b *testing.B) {
	sh, names := withLocks(b, 1000)
	got := compare("lock acquire among 1,000 locks", 31,
		contender{"unjam", func() sample {
			took := measure(b, sh.Command("unjam", "lock", "acquire", "docs/guide.md"))
			sh.Unjam("lock", "release", "docs/guide.md").Exits(0)
			return took
		}},
		cat(b, sh, names))
	atMost("time against cat", got[0].wall.median()/got[1].wall.median(), 5)
}
