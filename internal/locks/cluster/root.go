package cluster

import (
	"context"
	"errors"
	"path"

	"github.com/unjam-dev/unjam/internal/finding"
	"github.com/unjam-dev/unjam/internal/locks"
	"github.com/unjam-dev/unjam/internal/place"
	"github.com/unjam-dev/unjam/internal/sys/awsclient"
	"github.com/unjam-dev/unjam/internal/sys/proc"
)

// LockOn judges the lock of one root. The finding has no ID if the root is not locked.
func LockOn(ctx context.Context, root place.Place) (finding.Finding, error) {
	if root.URL == nil {
		f, _ := judgeDisk(root.Path, proc.Look())
		return f, nil
	}
	ctx, cancel := locks.WithinTimeout(ctx, root)
	defer cancel()
	bucket, err := awsclient.OpenBucket(ctx, root.URL)
	if err != nil {
		return finding.Finding{}, err
	}
	f, err := judgeObject(ctx, bucket, path.Join(bucket.Prefix, lockFile))
	if errors.Is(err, awsclient.ErrMissing) {
		err = nil
	}
	return f, err
}
