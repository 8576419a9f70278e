package console_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unjam-dev/unjam/internal/testkit"
	"github.com/unjam-dev/unjam/internal/tui"
)

const generatedBelow = "<!-- make docs writes the rest of this page. -->\n"

func TestGeneratedPagesAreCurrent(t *testing.T) {
	t.Parallel()
	s := newSetting(t)
	for name, generated := range map[string]string{
		"keys.md":     tui.KeyReference(),
		"commands.md": s.Unjam("manual").Exits(0).Stdout + s.Run("unjamd", "manual").Exits(0).Stdout,
	} {
		path := filepath.Join(testkit.Module(), "docs", name)
		written, rest, _ := strings.Cut(testkit.Read(t, path), generatedBelow)
		if os.Getenv("UNJAM_TEST_UPDATE") != "" {
			testkit.Write(t, path, written+generatedBelow+generated)
		} else if rest != generated {
			t.Errorf("docs/%s is out of date: run make docs", name)
		}
	}
}

func TestVersionManPagesAndCompletionsNeedNoValidConfig(t *testing.T) {
	t.Parallel()
	s := newSetting(t)
	s.configure("broken = ")
	s.Unjam().Exits(2).Says("config.toml:1")
	for program, page := range map[string]string{"unjam": "unjam-fix.1", "unjamd": "unjamd-serve.1"} {
		s.Run(program, "--version").Exits(0).Says(program+" ", "(go1.")
		s.Run(program, "manual", "man").Exits(0)
		if content := testkit.Read(t, s.path("man", page)); !strings.Contains(content, ".SH OPTIONS") {
			t.Errorf("%s:\n%s", page, content)
		}
	}
	s.Unjam("completion", "bash").Exits(0).Says("__start_unjam")
	s.Unjam("__complete", "opt").Exits(0).Says("optimize")
}
