package text_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/unjam-dev/unjam/internal/sys/text"
	"github.com/unjam-dev/unjam/internal/testkit"
)

var awkward = map[string]string{
	"plain 日本語 é":         "plain 日本語 é",
	"\x1b]0;title\a":      `\x1b]0;title\a`,
	"two\nlines\r":        `two\nlines\r`,
	"del\x7f csi\u009b":   `del\x7f csi\u009b`,
	"gpj.\u202eexe":       `gpj.\u202eexe`,
	"caf\xe9":             `caf\xe9`,
	`it's "$HOME" \ *; &`: `it's "$HOME" \ *; &`,
	"":                    "",
}

func TestEscapeSpellsOutWhatATerminalWouldActOn(t *testing.T) {
	for raw, want := range awkward {
		if got := text.Escape(raw); got != want {
			t.Errorf("Escape(%q) = %q, want %q", raw, got, want)
		}
	}
}

func TestCommandIsHarmlessOnScreenAndExactInAShell(t *testing.T) {
	for word := range awkward {
		line := text.Command("printf", "%s", word)
		got, err := exec.Command("bash", "-c", line).Output()
		if err != nil || string(got) != word || text.Escape(line) != line {
			t.Errorf("%q printed %q (%v), want %q", line, got, err, word)
		}
	}
}

func TestJSONIsHarmlessOnScreenAndExactWhenParsed(t *testing.T) {
	const value = "a\x1b\x7f\u009b\u202e<é>"
	var out strings.Builder
	testkit.Check(t, text.WriteJSON(&out, value, ""))
	var parsed string
	testkit.Check(t, json.Unmarshal([]byte(out.String()), &parsed))
	if want := `"a\u001b\u007f\u009b\u202e<é>"` + "\n"; out.String() != want || parsed != value {
		t.Errorf("got %q, which parses as %q", out.String(), parsed)
	}
}

func TestWords(t *testing.T) {
	for got, want := range map[string]string{
		text.Age(-time.Second): "0s", text.Age(119 * time.Second): "1m", text.Age(47 * time.Hour): "47h", text.Age(72 * time.Hour): "3d",
		text.Count(1748, "file"): "1,748 files", text.Count(2, "repository"): "2 repositories", text.Count(1, "file"): "1 file",
		text.Some([]string{"a", "b", "c"}, 2):              "a, b and 1 more",
		text.Nearest("Pagse", []string{"links", "pages"}):  "pages",
		text.Nearest("orders", []string{"links", "pages"}): "",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
