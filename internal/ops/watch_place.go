package ops

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/unjam-dev/unjam/internal/finding"
	"github.com/unjam-dev/unjam/internal/locks"
	"github.com/unjam-dev/unjam/internal/place"
)

// A place rests for a multiple of the time that it took to read, which bounds its share of a core.
const (
	restWhenWatched = 300 // file events bring the news; scans only notice holders that died
	restWhenPolled  = 20
	restWhenBusy    = 2 // between scans that events asked for
	restOfSearch    = 600
	longestRest     = time.Minute
	// settle lets a lock be written, or a short git command end, before it is looked at.
	settle = 30 * time.Millisecond
)

// placeWatch is the loop of one place.
type placeWatch struct {
	*Watcher
	index int
	place place.Place
	files *fileWatch

	site      *place.Site
	searchDue time.Time
	cost      time.Duration // of a scan, taken low: waiting for a busy machine is not cost
	last      PlaceState
}

func (p *placeWatch) run(ctx context.Context) {
	p.files = p.watchFiles(ctx, p.place)
	for {
		p.look(ctx)
		rested := time.Now().Add(restWhenBusy * p.cost)
		select {
		case <-ctx.Done():
			return
		case <-p.wakes[p.index]:
			p.searchDue = time.Time{}
		case <-p.files.stirred:
			time.Sleep(max(settle, time.Until(rested)))
		case <-time.After(p.rest()):
		}
	}
}

func (p *placeWatch) rest() time.Duration {
	switch {
	case p.place.URL != nil:
		return p.pace.Remote.Duration
	case p.files.complete():
		return max(p.pace.Local.Duration, min(restWhenWatched*p.cost, longestRest))
	}
	return max(p.pace.Local.Duration, min(restWhenPolled*p.cost, longestRest))
}

func (p *placeWatch) look(ctx context.Context) {
	// What is known is scanned first, so that a fix shows at once even where the search is slow.
	if p.site != nil {
		attempt(func() { p.scan(ctx) }, p.fail)
	}
	if time.Now().Before(p.searchDue) {
		return
	}
	known := p.site
	attempt(func() { p.search(ctx) }, func(err error) {
		// A large tree takes long to search again, and that makes no finding old.
		if known == nil || !errors.Is(err, errOverdue) {
			p.fail(err)
		}
	})
	if p.site != nil && !sameSite(known, p.site) {
		attempt(func() { p.scan(ctx) }, p.fail)
	}
}

func (p *placeWatch) search(ctx context.Context) {
	began := time.Now()
	site, err := p.ops.Search(ctx, p.place)
	if p.site = site; err != nil {
		p.fail(err)
		return
	}
	p.searchDue = time.Now().Add(max(p.pace.Search.Duration, restOfSearch*time.Since(began)))
}

func sameSite(a, b *place.Site) bool {
	return a != nil && slices.Equal(a.Checkouts, b.Checkouts) && slices.Equal(a.Marked, b.Marked) && slices.Equal(a.Roots, b.Roots) &&
		a.Only == b.Only && slices.Equal(problems("", a.Unsearched), problems("", b.Unsearched))
}

func (p *placeWatch) scan(ctx context.Context) {
	began := time.Now()
	if _, err := os.Stat(p.site.Dir); p.site.Dir != "" && err != nil {
		p.site, p.searchDue = nil, time.Time{} // a place that went away is a failure, not an empty place
		return
	}
	now := PlaceState{Report: p.ops.Scan(ctx, p.site), At: time.Now(), Polled: p.last.Polled}
	if took := now.At.Sub(began); p.cost == 0 {
		p.cost = took
	} else {
		p.cost = min(took, 2*p.cost)
	}
	p.keepUnconfirmed(ctx, &now)
	p.last = now
	p.show(ctx, now)
	// Watching comes after showing, to be quick on screen. A new watch may have missed something.
	if p.files.follow(now.Site) {
		p.files.stirred.raise()
	}
	p.last.Polled = p.files.shortage
}

// keepUnconfirmed carries over the findings that are missing only because their store failed.
func (p *placeWatch) keepUnconfirmed(ctx context.Context, now *PlaceState) {
	if len(now.Failed) == 0 {
		return
	}
	present := map[finding.ID]bool{}
	for _, f := range now.Findings {
		present[f.ID] = true
	}
	now.Old = map[finding.ID]time.Time{}
	for _, f := range p.last.Findings {
		if !present[f.ID] && slices.Contains(now.Failed, f.Kind) && !p.provedGone(ctx, f) {
			now.Findings, now.Old[f.ID] = append(now.Findings, f), p.last.lastSeen(f.ID)
		}
	}
	finding.Sort(now.Findings)
}

// provedGone asks only about local findings: a store that just failed would only time out again.
func (p *placeWatch) provedGone(ctx context.Context, f finding.Finding) bool {
	if !filepath.IsAbs(f.Path) {
		return false
	}
	_, err := p.ops.recheck(ctx, f)
	return errors.Is(err, locks.ErrChanged)
}

func (s PlaceState) lastSeen(id finding.ID) time.Time {
	if seen, old := s.Old[id]; old {
		return seen
	}
	return s.At
}

func (p *placeWatch) show(ctx context.Context, now PlaceState) {
	roots := p.ops.RootsOf(now.Site)
	p.publish(func() {
		if was := p.places[p.index]; reflect.DeepEqual(was.Findings, now.Findings) && reflect.DeepEqual(was.Old, now.Old) {
			now.Findings, p.last.Findings = was.Findings, was.Findings
		} else {
			p.revision++
		}
		p.places[p.index] = now
		p.followRoots(ctx, p.index, roots)
	})
}

// fail keeps what is shown, marked as old. It may be called while a look is still running.
func (p *placeWatch) fail(err error) {
	p.publish(func() {
		state := &p.places[p.index]
		old := map[finding.ID]time.Time{}
		for _, f := range state.Findings {
			old[f.ID] = state.lastSeen(f.ID)
		}
		if len(old) != len(state.Old) {
			p.revision++
		}
		state.At, state.Old, state.Problems = time.Now(), old, problems(p.place.String(), err)
	})
}
