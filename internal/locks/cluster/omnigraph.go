package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/unjam-dev/unjam/internal/finding"
	"github.com/unjam-dev/unjam/internal/locks"
	"github.com/unjam-dev/unjam/internal/sys/awsclient"
	"github.com/unjam-dev/unjam/internal/sys/safefile"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

// ForceUnlock is the remedy that runs omnigraph's own command. unjam writes nothing in omnigraph's roots.
const ForceUnlock finding.RemedyName = "force-unlock"

const unlockTimeout = time.Minute

func unlockCommand(f finding.Finding) []string {
	where := "--cluster"
	if f.Directory != "" && safefile.Exists(filepath.Join(f.Directory, "cluster.yaml")) {
		where = "--config" // the only flag that older releases have
	}
	return []string{"omnigraph", "cluster", "force-unlock", f.Details["lock_id"], where, f.Subject}
}

func offerForceUnlock(f *finding.Finding) {
	if proved := f.Verdict == finding.Stale; f.Verdict != finding.Live {
		f.Remedies = []finding.Remedy{{Name: ForceUnlock, Summary: "run " + text.Command(unlockCommand(*f)...), Recommended: proved, NeedsForce: !proved}}
	}
}

func previewForceUnlock(f finding.Finding) finding.Plan {
	plan := finding.Plan{
		Story:        "This root is omnigraph's, so its own command does the unlocking.",
		Steps:        []string{"Run " + text.Command(unlockCommand(f)...), "Check that the lock is gone"},
		Warnings:     []string{"This cannot be undone, and it does not stop a holder that still runs."},
		Irreversible: true,
	}
	if _, err := exec.LookPath("omnigraph"); err != nil {
		plan.Warnings = append(plan.Warnings, "omnigraph is not on PATH here, so run that command where it is.")
	}
	return plan
}

func (s Source) forceUnlock(ctx context.Context, f finding.Finding) (locks.Outcome, error) {
	argv := unlockCommand(f)
	limited, cancel := context.WithTimeout(ctx, unlockTimeout)
	defer cancel()
	cmd := exec.CommandContext(limited, argv[0], argv[1:]...)
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	if u, err := url.Parse(f.Place); err == nil && f.Directory == "" {
		cmd.Env = append(cmd.Environ(), awsclient.Environment(u)...)
	}
	output, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return locks.Outcome{}, locks.Untouched(fmt.Errorf("omnigraph is not on PATH; where it is, run: %s", text.Command(argv...)))
	}
	_, still := s.Recheck(ctx, f)
	switch said := strings.TrimSpace(string(output[max(0, len(output)-2000):])); {
	case still == nil:
		return locks.Outcome{}, locks.Untouched(fmt.Errorf("the lock is still there after %s (%s): %s", text.Command(argv...), cmd.ProcessState, said))
	case !errors.Is(still, locks.ErrChanged):
		return locks.Outcome{}, fmt.Errorf("omnigraph ran, but the lock cannot be read again: %w", still)
	}
	return locks.Outcome{Result: finding.Result{Summary: "omnigraph unlocked " + f.Subject, Checks: []finding.Check{{Name: "the lock is gone", OK: true}}}}, nil
}
