package ops

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/unjam-dev/unjam/internal/exit"
	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/owner"
	"github.com/unjam-dev/unjam/internal/place"
	"github.com/unjam-dev/unjam/internal/sys/safefile"
)

// runServer is whatever carries out a root's runs: an unjamd, or an omnigraph server.
type runServer interface {
	owner.Inspector
	Runs(ctx context.Context) (ledger.Root, error)
	History(ctx context.Context) ([]ledger.Summary, error)
	Submit(ctx context.Context, graph string, submission owner.Submission) (owner.Lookup, error)
	Lookup(ctx context.Context, graph, id string) (owner.Lookup, error)
	Cancel(ctx context.Context, graph, id string) (owner.Lookup, error)
	Settle(ctx context.Context, graph, id string, settlement owner.Settlement) (owner.Lookup, error)
	Watch(ctx context.Context, graph, id string, each func(owner.Lookup)) (owner.Lookup, error)
}

// maintenanceRoot is a root as a place names it: one of ours, a server, or an omnigraph cluster's root.
type maintenanceRoot struct {
	name string
	// dir is a root of ours as unjamd takes it: a directory or, if bucket is set, an s3:// prefix.
	dir     string
	bucket  *owner.BucketRoot
	trusted owner.Trusted
	// connect is nil for a root of ours, whose owner is started on demand.
	connect func(context.Context) (runServer, error)
	// cluster is where omnigraph keeps the record, if that is known.
	cluster *place.Place
}

func (r maintenanceRoot) local() bool { return r.connect == nil }

func isServer(p place.Place) bool { return p.Scheme() == "http" || p.Scheme() == "https" }

// RootsOf lists the maintenance roots in a searched place. A server is one.
func (o *Ops) RootsOf(site *place.Site) []string {
	if isServer(site.Place) {
		return []string{site.Place.String()}
	}
	return site.Roots
}

func (o *Ops) root(ctx context.Context, typed string) (maintenanceRoot, error) {
	p, err := place.Parse(typed)
	root := maintenanceRoot{name: p.String(), dir: p.Path}
	has := func(name string) bool { return p.Path != "" && safefile.Exists(filepath.Join(p.Path, name)) }
	if err == nil && p.Scheme() == "s3" {
		root.bucket, err = ownBucketRoot(ctx, p)
	}
	switch {
	case err != nil:
	case root.bucket != nil:
		root.dir, root.trusted = root.name, o.trustedOwner
	case isServer(p):
		root.connect = func(ctx context.Context) (runServer, error) { return o.connect(ctx, p.URL) }
		root.cluster, err = o.clusterServedBy(p.URL)
	case p.Scheme() == "s3", !has(owner.SettingsFile) && has(ledger.ClusterDir):
		root.cluster = &p
		root.connect = func(ctx context.Context) (runServer, error) { return o.serverOfCluster(ctx, p) }
	case p.URL != nil:
		err = fmt.Errorf("%s cannot be a maintenance root: give a directory, an s3:// prefix, or a server's http(s) address", p)
	}
	if err != nil {
		return root, exit.With(exit.Usage, err)
	}
	return root, nil
}

// summon returns the root's server, starting a local owner if need be.
func (r maintenanceRoot) summon(ctx context.Context) (runServer, error) {
	if !r.local() {
		return r.connect(ctx)
	}
	if r.bucket != nil {
		return r.bucket.Summon(ctx, r.trusted)
	}
	return owner.Summon(ctx, r.dir)
}

// dial is summon that starts nothing.
func (r maintenanceRoot) dial(ctx context.Context) (runServer, error) {
	if !r.local() {
		return r.connect(ctx)
	}
	if r.bucket != nil {
		client, _, err := r.bucket.Dial(ctx, r.trusted)
		return client, err
	}
	client, _, err := owner.Dial(ctx, r.dir)
	return client, err
}

func (r maintenanceRoot) inspector(ctx context.Context) (owner.Inspector, error) {
	if !r.local() {
		return r.connect(ctx)
	}
	if client := r.configuredOwner(ctx); client != nil {
		return client, nil
	}
	return owner.OneShot{Root: r.dir}, nil
}

func (r maintenanceRoot) runs(ctx context.Context) (ledger.Root, error) {
	switch {
	case r.cluster != nil:
		return describeCluster(ctx, r.name, *r.cluster)
	case r.bucket != nil:
		return r.bucketRuns(ctx)
	case r.local():
		if err := owner.CheckRoot(r.dir); err != nil {
			return ledger.Root{}, err
		}
		return ledger.Inspect(ctx, r.name, ledger.NewDisk(r.dir), func() ledger.Presence { return owner.Presence(r.dir) })
	}
	server, err := r.connect(ctx)
	if err != nil {
		return ledger.Root{}, err
	}
	view, err := server.Runs(ctx)
	view.Place = r.name
	return view, err
}

func (r maintenanceRoot) history(ctx context.Context) ([]ledger.Summary, error) {
	switch {
	case r.cluster != nil:
		cluster, err := readCluster(ctx, *r.cluster)
		return cluster.History(), err
	case r.bucket != nil:
		return ledger.History(ctx, r.bucket.Store, ledger.HistoryLimit)
	case r.local():
		return ledger.History(ctx, ledger.NewDisk(r.dir), ledger.HistoryLimit)
	}
	server, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	return server.History(ctx)
}
