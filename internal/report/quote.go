package report

import (
	"regexp"
	"strings"

	"github.com/unjam-dev/unjam/internal/sys/text"
)

// unjam's own words hold no secret, but evidence may quote a command line, and a holder may be named anything.
var secrets = []*regexp.Regexp{
	regexp.MustCompile(`(://)[^/\s]+(@)`),
	regexp.MustCompile(`(?i)((?:pass(?:word|wd)?|secret|token|credential|signature|(?:api|access)[_-]?key)[\w-]*=)(?:"[^"]*"|'[^']*'|[^\s&]+)()`),
	regexp.MustCompile(`(?i)(--(?:password|token|secret)\s+|\bbearer\s+|\bauthorization:\s*\w+\s+)\S+()`),
	regexp.MustCompile(`()\b(?:A[KS]IA[0-9A-Z]{16}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,})()`),
}

func redact(s string) string {
	for _, secret := range secrets {
		s = secret.ReplaceAllString(s, "${1}REDACTED${2}")
	}
	return text.Escape(s)
}

// markup matches what Markdown or a tracker would act on in the middle of a line.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>&|~!@#$]")

// prose keeps someone else's words from becoming markup.
func prose(s string) string { return markup.ReplaceAllString(redact(s), `\$0`) }

// code makes a code span that its content cannot close.
func code(s string) string {
	s, fence := redact(s), "`"
	for strings.Contains(s, fence) {
		fence += "`"
	}
	if len(fence) > 1 || s == "" {
		s = " " + s + " "
	}
	return fence + s + fence
}
