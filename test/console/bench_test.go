package console_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/unjam-dev/unjam/internal/testkit"
	"github.com/unjam-dev/unjam/internal/testkit/terminal"
)

// copyLock fills a store with copies of one real stale lock, each on a scope of its own.
func (s setting) copyLock(repo string, count int) {
	s.staleLocks(repo, "SCOPE")
	original := s.lockFiles(repo)[0]
	document := testkit.Read(s.T, original)
	for i := range count {
		scope := fmt.Sprintf("file-%06d", i)
		testkit.Write(s.T, strings.Replace(original, "SCOPE", scope, 1), strings.ReplaceAll(document, "SCOPE", scope))
	}
	testkit.Check(s.T, os.Remove(original))
}

func statOf(b *testing.B, term *terminal.Terminal) procfs.ProcStat {
	process, err := procfs.NewProc(term.Cmd.Process.Pid)
	if err != nil {
		b.Skip("needs /proc")
	}
	stat, err := process.Stat()
	testkit.Check(b, err)
	return stat
}

func reportMedian(b *testing.B, unit string, samples []float64) {
	slices.Sort(samples)
	b.ReportMetric(samples[len(samples)/2], unit)
	b.ReportMetric(samples[len(samples)-1], "worst-"+unit)
	b.ReportMetric(0, "ns/op")
}

func millisecondsSince(t time.Time) float64 { return time.Since(t).Seconds() * 1000 }

// BenchmarkStart takes turns with lazygit, if that is on PATH, in a repository with 100 locks.
func BenchmarkStart(b *testing.B) {
	s := newSetting(b)
	s.repository("shop")
	s.copyLock("shop", 100)
	testkit.Write(b, s.path("shop", "changed.txt"), "")
	testkit.Write(b, filepath.Join(s.Home, ".config", "lazygit", "config.yml"), "disableStartupPopups: true\nupdate:\n  method: never\n")
	sought := map[string]string{"unjam": "100 stale"}
	if _, err := exec.LookPath("lazygit"); err == nil {
		sought["lazygit"] = "changed.txt"
	}
	for _, s.screen.Mute = range []bool{false, true} {
		b.Run(fmt.Sprint("mute=", s.screen.Mute), func(b *testing.B) { timeStarts(b, s, sought) })
	}
}

func timeStarts(b *testing.B, s setting, sought map[string]string) {
	samples := map[string][]float64{}
	for b.Loop() {
		for program, phrase := range sought {
			began := time.Now()
			term := terminal.Start(b, s.In(s.path("shop")).Command(program), s.screen).Shows(phrase)
			samples[program+"-ms"] = append(samples[program+"-ms"], millisecondsSince(began))
			time.Sleep(time.Second)
			samples[program+"-MB"] = append(samples[program+"-MB"], float64(statOf(b, term).ResidentMemory())/1e6)
			term.Press("q").Exit()
		}
	}
	for unit, taken := range samples {
		reportMedian(b, unit, taken)
	}
}

// BenchmarkCursor counts the bytes of each move down a list of 100,000 locks, and times it to the screen.
func BenchmarkCursor(b *testing.B) {
	s := newSetting(b)
	s.repository("shop")
	s.copyLock("shop", 100_000)
	for _, s.screen = range []terminal.Options{{Width: 80, Height: 24}, {Width: 200, Height: 50}} {
		b.Run(fmt.Sprint(s.screen.Width, "x", s.screen.Height), func(b *testing.B) {
			term := terminal.Start(b, s.Command("unjam"), s.screen).Shows("100,000 stale").Press("2").Shows("VERDICT")
			var sent, took []float64
			total := 0
			for row := 2; b.Loop(); row++ {
				before, began := len(term.Received()), time.Now()
				term.Press("down").Shows(fmt.Sprintf(" %d/100000", row))
				took = append(took, millisecondsSince(began))
				time.Sleep(30 * time.Millisecond)
				moved := len(term.Received()) - before
				sent, total = append(sent, float64(moved)), total+moved
			}
			b.ReportMetric(float64(total)/float64(len(sent)), "mean-bytes")
			b.ReportMetric(float64(statOf(b, term).ResidentMemory())/1e6, "MB")
			reportMedian(b, "bytes", sent)
			reportMedian(b, "ms", took)
		})
	}
}

// BenchmarkIdle watches 500 healthy repositories for a minute, and then times new locks to the screen.
func BenchmarkIdle(b *testing.B) {
	s := newSetting(b)
	s.repository("repo-0")
	for i := 1; i < 500; i++ {
		testkit.Check(b, os.CopyFS(s.path(fmt.Sprint("repo-", i)), os.DirFS(s.path("repo-0"))))
	}
	term := s.open().Shows("All is well", "500 repositories").Press("2").Shows("No locks")
	time.Sleep(5 * time.Second)
	before := statOf(b, term)
	time.Sleep(time.Minute)
	after := statOf(b, term)
	var took []float64
	for i := 0; b.Loop(); i++ {
		lock, began := s.path(fmt.Sprint("repo-", i%500), ".git", "index.lock"), time.Now()
		testkit.Write(b, lock, "")
		term.Shows("index.lock")
		took = append(took, millisecondsSince(began))
		testkit.Check(b, os.Remove(lock))
		term.Shows("No locks")
		time.Sleep(500 * time.Millisecond)
	}
	b.ReportMetric((after.CPUTime()-before.CPUTime())/60*100, "%core")
	reportMedian(b, "new-lock-ms", took)
}
