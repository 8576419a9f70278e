package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/unjam-dev/unjam/internal/engine/backend"
)

// ClearProperties implements backend.Upkeep.
func (l *Lake) ClearProperties(ctx context.Context, graph, key string, names []string) (_ bool, err error) {
	defer contain(&err)
	for range editAttempts {
		v, err := l.load(ctx, graph, key)
		if err != nil {
			return false, err
		}
		set := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			_, has := v.meta.Properties()[name]
			return !has
		})
		if len(set) == 0 {
			return false, nil
		}
		switch err = l.commitEdit(ctx, v, func(builder *table.MetadataBuilder) error { return builder.RemoveProperties(set) }); {
		case err == nil || errors.Is(err, backend.ErrRefused):
			return err == nil, err
		case !isMoved(err):
			return false, fmt.Errorf("%w: %w", backend.ErrUnanswered, err)
		}
	}
	return false, fmt.Errorf("other writers committed first %d times", editAttempts)
}
