package agentlock

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/unjam-dev/unjam/internal/finding"
	"github.com/unjam-dev/unjam/internal/gitrepo"
	"github.com/unjam-dev/unjam/internal/locks"
	"github.com/unjam-dev/unjam/internal/locks/agentlock/lockdoc"
	"github.com/unjam-dev/unjam/internal/locks/agentlock/lockstore"
	"github.com/unjam-dev/unjam/internal/place"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

func isRedis(p place.Place) bool { return strings.HasPrefix(p.Scheme(), "redis") }

func (s Source) redisPlaces() []string {
	var urls []string
	if s.Places != nil {
		for _, p := range s.Places() {
			if isRedis(p) {
				urls = append(urls, p.URL.String())
			}
		}
	}
	return urls
}

// urlOf returns a URL that the operator gave for the database at address, or else the bare address.
func (s Source) urlOf(address string) string {
	for _, url := range append(s.redisPlaces(), variable("AGENT_LOCK_REDIS_URL"), variable("REDIS_URL")) {
		if given, _ := lockstore.RedisAddress(url); given == address && strings.Contains(url, "@") {
			return url
		}
	}
	return address
}

func scanRedis(ctx context.Context, url string, namespaces []string, s settings) ([]finding.Finding, error) {
	store, err := lockstore.OpenRedis(url, namespaces...)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	ctx, cancel := context.WithTimeout(ctx, locks.RemoteTimeout)
	defer cancel()
	entries, err := store.List(ctx)
	found := describeAll(store, entries, s)
	flagOverlaps(entries, found)
	return found, err
}

// scanRedisCheckouts lists the locks of those checkouts under a place that keep them in Redis.
func (s Source) scanRedisCheckouts(ctx context.Context, site *place.Site, settings settings) ([]finding.Finding, error) {
	var problems []error
	usesRedis := func(w gitrepo.Worktree, unmarked lockstore.Backend) bool {
		dir, err := settings.storeDir(w)
		if err != nil {
			return false
		}
		backend, err := dir.Marker()
		if err != nil && !slices.ContainsFunc(problems, func(seen error) bool { return seen.Error() == err.Error() }) {
			problems = append(problems, err)
		}
		return backend == lockstore.RedisBackend || backend == "" && unmarked == lockstore.RedisBackend
	}
	var trees []gitrepo.Worktree
	for _, repo := range site.Repositories {
		if usesRedis(repo.Main(), settings.backend) {
			trees = append(trees, repo.Worktrees...)
		}
	}
	if plain := (gitrepo.Worktree{Top: site.Dir}); len(site.Repositories) == 0 && usesRedis(plain, "") {
		trees = append(trees, plain)
	}
	trees = slices.DeleteFunc(trees, func(w gitrepo.Worktree) bool { return w.Top == "" || w.Missing })
	if len(trees) == 0 || settings.redisURL == "" && len(s.redisPlaces()) > 0 {
		return nil, errors.Join(problems...)
	}
	var namespaces, names []string
	for _, w := range trees {
		names = append(names, filepath.Base(w.Top))
	}
	if settings.redisURL == "" {
		return nil, errors.Join(append(problems, fmt.Errorf("the agent locks of %s are in Redis, and no address was given; set REDIS_URL, or add a place such as %s", text.Some(names, 3), defaultRedis))...)
	}
	for _, w := range trees {
		checkout, err := identify(ctx, w)
		problems = append(problems, err)
		namespaces = append(namespaces, namespacesOf(checkout)...)
	}
	found, err := scanRedis(ctx, settings.redisURL, namespaces, settings)
	return found, errors.Join(append(problems, err)...)
}

// flagOverlaps points out conflicting claims that were both granted, because they lie in namespaces
// that cannot see each other. found[i] describes entries[i].
func flagOverlaps(entries []lockstore.Entry, found []finding.Finding) {
	const mostNamed = 3
	type spot struct{ checkout, fixed string }
	spotsOf := func(r lockdoc.Record, fixed string) []spot {
		return []spot{{"tree " + r.Host + ":" + r.Tree, fixed}, {"key " + r.Checkout().Key(), fixed}}
	}
	claims := map[spot]map[string][]int{} // by namespace
	for i, e := range entries {
		if e.Problem != nil || e.Record.IsOrphan() {
			continue
		}
		for _, at := range spotsOf(e.Record, e.Record.Scope.Fixed()) {
			if claims[at] == nil {
				claims[at] = map[string][]int{}
			}
			claims[at][lockdoc.NamespaceOf(e.Name)] = append(claims[at][lockdoc.NamespaceOf(e.Name)], i)
		}
	}
	overlaps := map[int][]int{}
	note := func(i, other int) {
		if len(overlaps[i]) < mostNamed && !slices.Contains(overlaps[i], other) {
			overlaps[i] = append(overlaps[i], other)
		}
	}
	for i, e := range entries {
		if e.Problem != nil || e.Record.IsOrphan() {
			continue
		}
		for _, fixed := range selfAndAbove(e.Record.Scope.Fixed()) {
			for _, at := range spotsOf(e.Record, fixed) {
				for namespace, others := range claims[at] {
					if namespace == lockdoc.NamespaceOf(e.Name) {
						continue
					}
					for _, other := range others {
						if !related(e.Record, entries[other].Record) {
							note(i, other)
							note(other, i)
						}
					}
				}
			}
		}
	}
	for i, others := range overlaps {
		var ids []string
		for _, other := range slices.Sorted(slices.Values(others)) {
			e := entries[other]
			ids = append(ids, string(found[other].ID))
			found[i].Evidence = append(found[i].Evidence, fmt.Sprintf("it overlaps %s, held by %s through %s; neither holder can see the other's lock",
				e.Record.Scope, e.Record.Agent, lockdoc.GenerationOf(e.Name, e.Record).Releases()))
		}
		found[i].Title += " (overlaps)"
		found[i].Details["overlaps"] = strings.Join(ids, " ")
	}
}

// related reports whether two locks may overlap: they have one holder, or a parent and its child.
func related(a, b lockdoc.Record) bool {
	return a.Agent == b.Agent || a.Agent == b.Parent || a.Parent == b.Agent
}

func selfAndAbove(path string) []string {
	paths := []string{path}
	for path != "" {
		path = path[:max(0, strings.LastIndexByte(path, '/'))]
		paths = append(paths, path)
	}
	return paths
}

func namespacesOf(c lockdoc.Checkout) []string {
	var namespaces []string
	for _, g := range lockdoc.Generations {
		namespaces = append(namespaces, c.Namespace(g))
	}
	return namespaces
}

func expiryOf(ttl time.Duration) string { return "Redis drops it in " + text.Age(ttl) }
