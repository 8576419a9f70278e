// Package terminal runs a program on a real pseudo-terminal and reads its screen as a person would.
package terminal

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/unjam-dev/unjam/internal/testkit"
)

var keys = map[string]string{
	"enter": "\r", "tab": "\t", "shift+tab": "\x1b[Z", "space": " ", "backspace": "\x7f", "ctrl+c": "\x03", "ctrl+r": "\x12", "ctrl+u": "\x15",
	"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D", "pgdown": "\x1b[6~",
	// A bare escape byte would join the next key to make alt+key. This is its unambiguous spelling.
	"esc": "\x1b[27u",
}

// Options describe the terminal.
type Options struct {
	Width, Height int
	// Mute makes a terminal that answers no query.
	Mute bool
	// Prepare may change the emulator, such as its colours, before the program starts.
	Prepare func(*vt.Emulator)
}

// Terminal is a running program and its screen.
type Terminal struct {
	t      testing.TB
	Cmd    *exec.Cmd
	pty    *os.File
	exited chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
	received bytes.Buffer
	drawn    time.Time
}

// Start runs cmd on a new terminal. When the test ends it hangs up, and kills the program if that is not enough.
func Start(t testing.TB, cmd *exec.Cmd, options Options) *Terminal {
	t.Helper()
	term := &Terminal{t: t, Cmd: cmd, emulator: vt.NewEmulator(options.Width, options.Height), exited: make(chan struct{})}
	if options.Prepare != nil {
		options.Prepare(term.emulator)
	}
	master, err := pty.StartWithSize(cmd, size(options.Width, options.Height))
	testkit.Check(t, err)
	term.pty = interruptible(t, master)
	go term.answer(options.Mute)
	go func() {
		_, _ = io.Copy(screenWriter{term}, term.pty)
		_ = cmd.Wait()
		close(term.exited)
	}()
	t.Cleanup(func() {
		term.HangUp()
		select {
		case <-term.exited:
		case <-time.After(testkit.Patience):
			_ = cmd.Process.Kill()
			t.Errorf("%s outlived its terminal", cmd)
		}
		_ = term.emulator.InputPipe().(io.Closer).Close()
	})
	return term
}

func size(width, height int) *pty.Winsize {
	return &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}
}

// answer passes on the emulator's replies to queries. It must keep reading, or the emulator blocks.
func (term *Terminal) answer(mute bool) {
	if !mute {
		_, _ = io.Copy(term.pty, term.emulator)
	}
	_, _ = io.Copy(io.Discard, term.emulator)
}

type screenWriter struct{ *Terminal }

func (w screenWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drawn = time.Now()
	w.received.Write(p)
	return w.emulator.Write(p)
}

// Look calls see with the emulator held still.
func (term *Terminal) Look(see func(*vt.Emulator)) {
	term.mu.Lock()
	defer term.mu.Unlock()
	see(term.emulator)
}

// Screen returns the text that is on the screen now.
func (term *Terminal) Screen() (screen string) {
	term.Look(func(e *vt.Emulator) { screen = e.String() })
	return screen
}

// Received returns every byte that the program has written.
func (term *Terminal) Received() (all string) {
	term.Look(func(*vt.Emulator) { all = term.received.String() })
	return all
}

// Drawn returns when the program last wrote anything.
func (term *Terminal) Drawn() (at time.Time) {
	term.Look(func(*vt.Emulator) { at = term.drawn })
	return at
}

// Press sends keys, each a character or a name such as "enter".
func (term *Terminal) Press(names ...string) *Terminal {
	term.t.Helper()
	for _, name := range names {
		if sequence, named := keys[name]; named {
			name = sequence
		}
		term.Type(name)
	}
	return term
}

// Type sends text.
func (term *Terminal) Type(text string) *Terminal {
	term.t.Helper()
	_, err := term.pty.WriteString(text)
	testkit.Check(term.t, err)
	return term
}

// Until waits for a screen that satisfies done, and shows the last one if none does.
func (term *Terminal) Until(what string, done func(screen string) bool) *Terminal {
	term.t.Helper()
	for deadline := time.Now().Add(testkit.Patience); ; time.Sleep(5 * time.Millisecond) {
		ended := term.ended()
		screen := term.Screen()
		if done(screen) {
			return term
		}
		if ended || time.Now().After(deadline) {
			term.t.Fatalf("the screen never showed %s:\n%s", what, screen)
		}
	}
}

func squeeze(s string) string { return strings.Join(strings.Fields(s), " ") }

// Shows waits until all the phrases are on the screen at once. Any run of blanks or line ends counts as one space.
func (term *Terminal) Shows(phrases ...string) *Terminal {
	term.t.Helper()
	return term.Until(strings.Join(phrases, " + "), func(screen string) bool {
		screen = squeeze(screen)
		for _, phrase := range phrases {
			if !strings.Contains(screen, phrase) {
				return false
			}
		}
		return true
	})
}

// Matches waits until a regular expression matches the screen.
func (term *Terminal) Matches(pattern string) *Terminal {
	term.t.Helper()
	return term.Until(pattern, regexp.MustCompile(pattern).MatchString)
}

// Lacks waits until a phrase is not on the screen.
func (term *Terminal) Lacks(phrase string) *Terminal {
	term.t.Helper()
	return term.Until("the end of "+phrase, func(screen string) bool { return !strings.Contains(squeeze(screen), phrase) })
}

// Resize changes the terminal's size, as dragging its window does.
func (term *Terminal) Resize(width, height int) *Terminal {
	term.t.Helper()
	term.Look(func(e *vt.Emulator) { e.Resize(width, height) })
	testkit.Check(term.t, pty.Setsize(term.pty, size(width, height)))
	return term
}

// HangUp closes the terminal, as a dropped connection does.
func (term *Terminal) HangUp() { _ = term.pty.Close() }

func (term *Terminal) ended() bool {
	select {
	case <-term.exited:
		return true
	default:
		return false
	}
}

// Exit waits for the program to end, and returns its exit code.
func (term *Terminal) Exit() int {
	term.t.Helper()
	term.Until("the program's end", func(string) bool { return term.ended() })
	return term.Cmd.ProcessState.ExitCode()
}

// interruptible returns the master in non-blocking mode. Closing a blocking one would wait for a
// read in progress, and so would not hang up.
func interruptible(t testing.TB, master *os.File) *os.File {
	t.Helper()
	defer master.Close()
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	testkit.Check(t, err)
	testkit.Check(t, unix.SetNonblock(fd, true))
	return os.NewFile(uintptr(fd), master.Name())
}
