// Package text renders untrusted strings, times and counts for people.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"
)

// unsafe reports whether a terminal would act on r, or reorder its neighbours, rather than draw it.
func unsafe(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func clean(s string) bool { return utf8.ValidString(s) && !strings.ContainsFunc(s, unsafe) }

// Escape makes s one harmless line: control characters and invalid bytes are spelled as Go escapes.
func Escape(s string) string {
	if clean(s) {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unsafe(r) || (r == utf8.RuneError && size == 1) {
			quoted := strconv.QuoteToASCII(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// Lines splits a block of text, such as a diff or a note, into escaped lines with tabs as spaces.
func Lines(s string) []string {
	var lines []string
	for line := range strings.Lines(s) {
		lines = append(lines, Escape(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")))
	}
	return lines
}

// Command joins words into a line that can be pasted into a shell.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellWord(word)
	}
	return strings.Join(quoted, " ")
}

// shellWord uses $'…' where plain quotes would put raw control bytes on the screen.
func shellWord(word string) string {
	if clean(word) {
		return shellescape.Quote(word)
	}
	var out strings.Builder
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&out, `\%03o`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return "$'" + out.String() + "'"
}
