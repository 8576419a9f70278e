package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	censusReaders = 8
	// A census is brought up to date once it is censusLife old, but takes at most a tenth of the time.
	censusLife = time.Second
)

// census knows where every table of the catalog lives, and which files each uses in another's directory.
type census struct {
	lake *Lake

	mu      sync.Mutex
	expires time.Time
	tables  map[Entry]*neighbour
	// homes is fixed by the first count, since only then is every reference seen.
	homes map[string][]*neighbour
	// claims holds every table's directories, sorted, and unreadable the tables that could not be read.
	claims     []claim
	unreadable []*neighbour
}

type claim struct {
	// dir ends in a slash, so that all below it sorts right after it.
	dir string
	by  *neighbour
}

type neighbour struct {
	name Entry
	// location is the metadata file that was last read.
	location string
	// home is its canonical location, and dirs are where it writes.
	home string
	dirs []string
	seen tracer
	// unreadable says why its references are not all known.
	unreadable error
	// borrows holds the tables in whose locations it has files.
	borrows map[*neighbour]bool

	mu sync.Mutex
	// lent holds the files in its home that other tables refer to.
	lent names
}

// surroundings is what other tables mean for one table's directory.
type surroundings struct {
	// nested holds the directories of other tables that are below it.
	nested []string
	// sharer names a table that writes to the directory itself, if there is one.
	sharer string
	// unasked names the damaged tables elsewhere, which might have imported its files.
	unasked []string
	own     *neighbour
}

func (s surroundings) usedByOthers(location string) bool {
	s.own.mu.Lock()
	defer s.own.mu.Unlock()
	return s.own.lent.has(location) || slices.ContainsFunc(s.nested, func(dir string) bool { return inside(location, dir) })
}

func (c *census) around(ctx context.Context, v *version) (surroundings, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if began := time.Now(); began.After(c.expires) {
		first := c.homes == nil
		if err := c.count(ctx); err != nil {
			return surroundings{}, err
		}
		c.sortClaims()
		if c.expires = time.Now().Add(censusLife); !first {
			c.expires = c.expires.Add(10 * time.Since(began))
		}
	}
	home, own := v.home(), v.ownDirs()
	found := surroundings{own: c.tables[Entry{Namespace: v.graph, Name: v.key}]}
	if !slices.Contains(c.homes[home], found.own) {
		return found, errors.New("the table was created or moved just now; run again")
	}
	for _, other := range c.concerning(home) {
		if other == found.own {
			continue
		}
		overlaps := inside(home, other.home)
		for _, dir := range append([]string{other.home}, other.dirs...) {
			switch {
			case dir == home, slices.Contains(own, dir), dir != other.home && inside(home, dir):
				found.sharer, overlaps = max(found.sharer, other.title()), true
			case inside(dir, home):
				found.nested, overlaps = append(found.nested, dir), true
			}
		}
		switch {
		case other.unreadable == nil:
		case overlaps || other.borrows[found.own]:
			return found, fmt.Errorf("%s has files in its location, and cannot be read: %w", other.title(), other.unreadable)
		case passing(other.unreadable):
			return found, fmt.Errorf("%s might use its files, and could not be read just now: %w", other.title(), other.unreadable)
		default:
			found.unasked = append(found.unasked, other.title())
		}
	}
	return found, nil
}

func (c *census) sortClaims() {
	c.claims, c.unreadable = nil, nil
	for _, n := range c.tables {
		for _, dir := range append([]string{n.home}, n.dirs...) {
			c.claims = append(c.claims, claim{strings.TrimSuffix(dir, "/") + "/", n})
		}
		if n.unreadable != nil {
			c.unreadable = append(c.unreadable, n)
		}
	}
	slices.SortFunc(c.claims, func(a, b claim) int { return cmp.Compare(a.dir, b.dir) })
}

// concerning returns the tables that have a directory at, above or below a location, and those that could have one unseen.
func (c *census) concerning(home string) []*neighbour {
	found := map[*neighbour]bool{}
	gather := func(dir string, matches func(claimed, dir string) bool) {
		i, _ := slices.BinarySearchFunc(c.claims, dir, func(one claim, dir string) int { return cmp.Compare(one.dir, dir) })
		for ; i < len(c.claims) && matches(c.claims[i].dir, dir); i++ {
			found[c.claims[i].by] = true
		}
	}
	gather(strings.TrimSuffix(home, "/")+"/", strings.HasPrefix)
	for dir := home; dir != ""; {
		dir = parent(dir)
		gather(dir+"/", func(claimed, dir string) bool { return claimed == dir })
	}
	for _, n := range c.unreadable {
		found[n] = true
	}
	return slices.Collect(maps.Keys(found))
}

func (n *neighbour) title() string {
	if n.name.Foreign {
		return n.name.Namespace + "." + n.name.Name + " of another catalog in the database"
	}
	return n.name.Namespace + "." + n.name.Name
}

func (v *version) home() string { return canonical(v.meta.Location()) }

// homeOf guesses a table's location from that of a metadata file.
func homeOf(metadataLocation string) string {
	dir := parent(canonical(metadataLocation))
	if path.Base(dir) == "metadata" {
		return parent(dir)
	}
	return dir
}

// count reads the tables that have changed since the last count.
func (c *census) count(ctx context.Context) error {
	locations, err := c.lake.everyLocation(ctx)
	if err != nil {
		return err
	}
	if c.tables == nil {
		c.tables = map[Entry]*neighbour{}
	}
	var changed []*neighbour
	for name, location := range locations {
		if c.tables[name] == nil {
			c.tables[name] = &neighbour{name: name, seen: tracer{}, lent: names{}, borrows: map[*neighbour]bool{}}
		}
		if n := c.tables[name]; n.location != location || passing(n.unreadable) {
			changed = append(changed, n)
		}
	}
	// Thousands of tables' metadata would not fit in memory, so the first count reads it twice.
	if c.homes == nil {
		if err := each(ctx, changed, func(n *neighbour) { c.read(ctx, n, locations[n.name], false) }); err != nil {
			return err
		}
		c.homes = map[string][]*neighbour{}
		for _, n := range changed {
			c.homes[n.home] = append(c.homes[n.home], n)
		}
	}
	return each(ctx, changed, func(n *neighbour) {
		// Its own expiry may have removed what we were about to read.
		if c.read(ctx, n, locations[n.name], true); n.unreadable != nil && !n.name.Foreign && !n.name.View {
			if now, err := c.lake.catalog.Location(ctx, n.name.Namespace, n.name.Name); err == nil && (now != locations[n.name] || passing(n.unreadable)) {
				c.read(ctx, n, now, true)
			}
		}
	})
}

func each[Item any](ctx context.Context, items []Item, do func(Item)) error {
	var workers errgroup.Group
	workers.SetLimit(censusReaders)
	for _, item := range items {
		workers.Go(func() error {
			if ctx.Err() == nil {
				do(item)
			}
			return nil
		})
	}
	_ = workers.Wait()
	return context.Cause(ctx)
}

func (c *census) read(ctx context.Context, n *neighbour, location string, trace bool) {
	defer contain(&n.unreadable)
	if n.home == "" {
		n.home = homeOf(location)
	}
	if n.name.View {
		n.location = location
		return
	}
	v, err := c.lake.loadAt(ctx, n.name.Namespace, n.name.Name, location)
	if n.unreadable = err; err != nil {
		return
	}
	n.home, n.dirs = v.home(), []string{canonical(v.dataDir()), canonical(v.metadataDir())}
	if trace {
		n.location, n.unreadable = location, n.seen.traceAll(ctx, v, nil, func(file reference) { c.noteUse(n, file) })
	}
}

func (c *census) noteUse(user *neighbour, file reference) {
	for _, location := range spellings(file.location) {
		for dir := parent(location); dir != ""; dir = parent(dir) {
			for _, host := range c.homes[dir] {
				if host != user {
					user.borrows[host] = true
					host.mu.Lock()
					host.lent.add(file)
					host.mu.Unlock()
				}
			}
		}
	}
}

// everyLocation returns the metadata files of the catalog's entries, by what stays the same when those are committed to.
func (l *Lake) everyLocation(ctx context.Context) (map[Entry]string, error) {
	entries, err := l.catalog.Everything(ctx)
	locations := map[Entry]string{}
	for _, entry := range entries {
		location := entry.Location
		// Several other catalogs may have a table of one name.
		if !entry.Foreign {
			entry.Location = ""
		}
		if location != "" {
			locations[entry] = location
		}
	}
	return locations, err
}
