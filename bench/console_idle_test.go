//go:build linux

package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/unjam-dev/unjam/internal/testkit"
	"github.com/unjam-dev/unjam/internal/testkit/terminal"
)

func BenchmarkConsoleIdle(b *testing.B) {
	const repositories, idle = 500, 30 * time.Second
	sh := withRepositories(b, repositories)
	term := terminal.Start(b, sh.Command("unjam"), smallScreen).Shows("All is well", "500 repositories").Press("2").Shows("No locks")
	time.Sleep(2 * time.Second) // for the watches to be set
	before := usage(b, term)
	time.Sleep(idle)
	spent := usage(b, term).cpu - before.cpu

	next := 0
	got := compare("console idle on 500 repositories", 9, contender{"new lock to the screen", func() sample {
		next += 53
		lock := fmt.Sprint(sh.Dir, "/repo-", next%repositories, "/.git/index.lock")
		took := timeTo(term, "index.lock", func() { testkit.Write(b, lock, "") })
		testkit.Check(b, os.Remove(lock))
		term.Shows("No locks")
		time.Sleep(300 * time.Millisecond)
		return sample{wall: took, peak: usage(b, term).peak}
	}})
	atMost("milliseconds, most", slices.Max(got[0].wall), 250)
	atMost("percent of a core over 30 s", 100*spent.Seconds()/idle.Seconds(), 1)
}
