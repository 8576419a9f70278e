package agentlock

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/unjam-dev/unjam/internal/locks/agentlock/lockdoc"
	"github.com/unjam-dev/unjam/internal/locks/agentlock/lockstore"
)

// settings are the gem's environment variables, and one of our own.
type settings struct {
	window     time.Duration // how long a lock whose holder cannot be checked is trusted
	patience   time.Duration // for the store's mutex
	ttl        time.Duration
	dir        string
	backend    lockstore.Backend // asked for, if any
	redisURL   string
	generation lockdoc.Generation // to write in Redis; 0 follows the store
}

func variable(name string) string { return lockdoc.Trim(os.Getenv(name)) }

// readSettings returns usable settings even with an error: a bad variable keeps its default.
func readSettings() (settings, error) {
	var problems []error
	duration := func(name string, unit time.Duration, fallback float64) time.Duration {
		typed := variable(name)
		n, err := strconv.ParseFloat(typed, 64)
		if sound := err == nil && n >= 0 && n < 1e8; !sound {
			n = fallback
			if typed != "" {
				problems = append(problems, fmt.Errorf("%s is %q; set it to a plain number, such as %v, or unset it", name, typed, fallback))
			}
		}
		return time.Duration(n * float64(unit))
	}
	s := settings{
		window:   duration("AGENT_LOCK_STALE_MINUTES", time.Minute, 120),
		patience: duration("AGENT_LOCK_MUTEX_TIMEOUT", time.Second, 15),
		ttl:      duration("AGENT_LOCK_TTL_SECONDS", time.Second, 0),
		dir:      variable("AGENT_LOCK_DIR"),
		redisURL: cmp.Or(variable("AGENT_LOCK_REDIS_URL"), variable("REDIS_URL")),
	}
	if typed := variable("AGENT_LOCK_BACKEND"); typed != "" {
		if backend, ok := lockstore.ParseBackend(typed); ok {
			s.backend = backend
		} else {
			problems = append(problems, errors.New("AGENT_LOCK_BACKEND names no backend; set it to file or redis, or unset it"))
		}
	} else if variable("AGENT_LOCK_REDIS_URL") != "" {
		s.backend = lockstore.RedisBackend
	}
	switch typed := variable("UNJAM_LOCK_GENERATION"); typed {
	case "":
	case "1", "2", "3":
		s.generation = lockdoc.Generations[strings.Index("123", typed)]
	default:
		problems = append(problems, fmt.Errorf("UNJAM_LOCK_GENERATION is %q; set it to 1, 2 or 3, or unset it", typed))
	}
	return s, errors.Join(problems...)
}
