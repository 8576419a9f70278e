package agentlock

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/unjam-dev/unjam/internal/finding"
	"github.com/unjam-dev/unjam/internal/locks/agentlock/lockdoc"
	"github.com/unjam-dev/unjam/internal/locks/agentlock/lockstore"
	"github.com/unjam-dev/unjam/internal/sys/proc"
	"github.com/unjam-dev/unjam/internal/sys/runas"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

// Judgement says whether a lock's holder is still there.
type Judgement struct {
	Verdict  finding.Verdict
	Evidence []string
	// Overdue marks a lock whose holder cannot be checked, and that nobody has touched for the stale window.
	Overdue bool
	// Old marks any active lock that nobody has touched for the stale window. The gem calls it stale.
	Old       bool
	Processes []proc.Process
}

// Lock is a store's entry and what to believe of it.
type Lock struct {
	lockstore.Entry
	Judgement
}

// Expired reports whether the next claim that the lock is in the way of takes it over.
func (l Lock) Expired() bool { return l.Verdict == finding.Stale || l.Overdue }

func (l Lock) active() bool { return l.Problem == nil && !l.Record.IsOrphan() }

func verdict(v finding.Verdict, evidence ...string) Judgement {
	return Judgement{Verdict: v, Evidence: evidence}
}

// judge resolves each holder once. It must be made after the entries that it judges were read,
// or it could miss a holder that started in between.
type judge struct {
	procs   *proc.Table
	nested  func(pid int) []proc.Process
	now     time.Time
	window  time.Duration
	dir     string // the store's, if it has one
	holders map[holder]Judgement
}

// holder is all that a verdict on a process depends on.
type holder struct {
	pid               int
	started, path     string
	hostless, ourFile bool
	beforeBoot        bool
}

func newJudge(store lockstore.Store, window time.Duration) *judge {
	procs := proc.Look()
	dir, _ := store.(lockstore.Dir)
	return &judge{procs: procs, nested: procs.Nested(), now: time.Now(), window: window, dir: string(dir), holders: map[holder]Judgement{}}
}

func (j *judge) lock(e lockstore.Entry) Lock {
	r := e.Record
	var judged Judgement
	switch {
	case e.Problem != nil:
		return Lock{e, verdict(finding.Unknown, "this is not a readable lock: "+e.Problem.Error(),
			"its holder and scope cannot be told; look at it, and ask whoever writes to this store")}
	case r.IsOrphan():
		return Lock{e, verdict(finding.Parked, "its holder died, and it was kept for its notes", "it blocks nobody; whoever resumes it gets the notes")}
	case r.Host != "" && r.Host != proc.Host():
		judged = j.byAge(r, "its holder is on "+r.Host)
	case r.PID == 0:
		judged = j.byAge(r, "it records no pid")
	default:
		judged = j.byProcess(e)
	}
	judged.Old = r.OlderThan(j.window, j.now)
	return Lock{e, judged}
}

func (j *judge) byAge(r lockdoc.Record, why string) Judgement {
	window := strings.Replace(strings.Replace(j.window.String(), "m0s", "m", 1), "h0m", "h", 1)
	switch {
	case r.Touched().IsZero():
		return verdict(finding.Unknown, why+", and its time cannot be read", "ask "+r.Agent+" whether it is still at work")
	case r.OlderThan(j.window, j.now):
		overdue := verdict(finding.Unknown, fmt.Sprintf("overdue: %s, and nobody has touched it for %s (the stale window is %s)", why, text.Age(j.now.Sub(r.Touched())), window),
			"age proves nothing: ask "+r.Agent+" whether it is still at work", "the next claim that it is in the way of takes it over")
		overdue.Overdue = true
		return overdue
	}
	return verdict(finding.Live, fmt.Sprintf("%s, so it is trusted for the stale window (%s) after it was last touched", why, window))
}

func (j *judge) byProcess(e lockstore.Entry) Judgement {
	r := e.Record
	boot, _ := j.procs.Boot()
	h := holder{
		pid: r.PID, started: lockdoc.Trim(r.Started), path: cmp.Or(j.dir, r.Tree), hostless: r.Host == "",
		ourFile: e.Owner == os.Geteuid(), beforeBoot: !r.Touched().IsZero() && r.Touched().Before(boot),
	}
	judged, known := j.holders[h]
	if !known {
		judged = j.find(h)
		j.holders[h] = judged
	}
	if p, err := j.procs.Get(r.PID); judged.Verdict == finding.Stale && err == nil && clockMoved(r, p) {
		return verdict(finding.Unknown, fmt.Sprintf("%s fits the holder's name but not its recorded start, as when the clock was set since", p),
			"check whether that process is "+r.Agent)
	}
	judged.Evidence = slices.Clip(judged.Evidence) // shared with the holder's other locks
	return judged
}

// find looks for the holder in our pid namespace, then in those below it.
func (j *judge) find(h holder) Judgement {
	ours, err := j.procs.Get(h.pid)
	here := err == nil && !ours.Zombie
	started, unreadable := time.Parse(time.ANSIC, strings.Join(strings.Fields(h.started), " "))
	live := func(p proc.Process, evidence string) Judgement {
		return Judgement{Verdict: finding.Live, Evidence: []string{evidence}, Processes: []proc.Process{p}}
	}
	switch {
	case here && h.started == "":
		return live(ours, fmt.Sprintf("%s is running; the lock records no start time to compare", ours))
	case here && unreadable == nil && sameStart(started, ours.Started):
		return live(ours, fmt.Sprintf("%s is running, and started when the lock says", ours))
	}
	if err == nil && ours.Zombie && j.isLockRun(ours.PPID) {
		return verdict(finding.Live, fmt.Sprintf("pid %d has just ended, and unjam (pid %d) is releasing its lock", h.pid, ours.PPID))
	}
	nested := j.nested(h.pid)
	for _, p := range nested {
		if unreadable == nil && sameStart(started, p.Started) {
			return live(p, fmt.Sprintf("%s is running as pid %d of another pid namespace, and started when the lock says", p, h.pid))
		}
	}
	switch {
	case errors.Is(err, proc.ErrHidden):
		return verdict(finding.Unknown, fmt.Sprintf("pid %d exists, but cannot be inspected", h.pid), cmp.Or(j.procs.Hidden(), "running as root would show it"))
	case unreadable != nil && (here || len(nested) > 0):
		if here {
			nested = []proc.Process{ours}
		}
		return verdict(finding.Unknown, fmt.Sprintf("%s is running, but the lock's start time, %q, cannot be compared with it", nested[0], h.started),
			fmt.Sprintf("that process started %s; if the lock means another time, its holder is gone", nested[0].Started.Format(time.ANSIC+" MST")))
	}
	return j.gone(h, ours, err == nil)
}

// isLockRun recognises "unjam lock run", which collects its command only as it releases the lock.
func (j *judge) isLockRun(pid int) bool {
	p, err := j.procs.Get(pid)
	if err != nil || p.Name != "unjam" {
		return false
	}
	args, _ := p.Args()
	return slices.Contains(args, "lock") && slices.Contains(args, "run")
}

func (j *judge) gone(h holder, p proc.Process, taken bool) Judgement {
	fact := fmt.Sprintf("pid %d is not running on this host", h.pid)
	if taken && p.Zombie {
		fact = fmt.Sprintf("pid %d has exited, and is only a zombie", h.pid)
	} else if taken {
		fact = fmt.Sprintf("pid %d now belongs to %s, which started %s, not %s", h.pid, p.Name, p.Started.Format(time.ANSIC), h.started)
	}
	if h.beforeBoot && !h.hostless {
		return verdict(finding.Stale, fact, "the lock is older than this host's last boot")
	}
	// A holder writes its own file, so if the file is ours then hidepid does not hide the holder.
	if _, err := j.procs.Boot(); err == nil && !h.ourFile && j.procs.Hidden() != "" {
		return verdict(finding.Unknown, fmt.Sprintf("pid %d was not found, but could be in another pid namespace", h.pid), j.procs.Hidden())
	}
	if doubt := j.procs.Elsewhere(h.path); doubt != "" && (h.hostless || proc.Contained()) {
		return verdict(finding.Unknown, fmt.Sprintf("pid %d was not found, but %s", h.pid, doubt), "look again from where the holder ran")
	}
	return verdict(finding.Stale, fact)
}

// sameStart compares a wall-clock time from an unknown zone with a real one. Zones differ by whole
// quarter hours, and two readings of one start can differ by a second.
func sameStart(written, actual time.Time) bool {
	const quarter, widest = 15 * time.Minute, 26 * time.Hour
	offset := written.Sub(actual).Abs()
	return offset <= widest && (offset-offset.Round(quarter)).Abs() <= time.Second
}

// clockMoved recognises a holder whose start seems to have changed: the kernel derives start times
// from the clock, so setting it moves them all.
func clockMoved(r lockdoc.Record, p proc.Process) bool {
	if p.Zombie || !p.Started.Before(r.Touched()) {
		return false
	}
	status, err := p.Status()
	return err == nil && r.Agent == lockdoc.Fingerprint(p.Name, r.PID, r.Started, runas.NameOf(int(status.UIDs[0])), r.Host)
}
