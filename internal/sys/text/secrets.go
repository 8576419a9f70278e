package text

import (
	"regexp"
	"strings"
	"sync"
)

var urlSecrets = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://)(?:\S*@)?([^\s?']*)(?:\?[^\s']*)?`) })

// WithoutCredentials drops the user, the password and the query from each URL in s. A token can be any of them.
func WithoutCredentials(s string) string {
	if !strings.Contains(s, "://") {
		return s
	}
	return urlSecrets().ReplaceAllString(s, "$1$2")
}
