package lake

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/dustin/go-humanize"

	"github.com/unjam-dev/unjam/internal/engine/backend"
	"github.com/unjam-dev/unjam/internal/ledger"
)

const (
	defaultMinInputFiles = 2
	// A file of at least bulkyBytes is not rewritten just to absorb files that
	// together are under 1/bulkyRatio of its size: a nightly run would copy it every night.
	bulkyBytes = 32 << 20
	bulkyRatio = 4
)

// group is source files that become one file, or several if they pass the target size.
type group struct {
	partition partition
	sources   []*source
}

func (g group) measure() (total backend.Measure) {
	for _, src := range g.sources {
		total = total.Plus(src.measure())
	}
	return total
}

func (s *source) measure() backend.Measure {
	size := backend.Measure{Fragments: 1, Rows: s.File.Count(), Bytes: s.File.FileSizeBytes(), BlobBytes: s.blobBytes}
	if s.unindexed {
		size.IndexRows = size.Rows
	}
	return size
}

// due reports whether a file gains from a rewrite even alone.
func (s *source) due() bool { return hasDeletes(s.FileScanTask) || s.unindexed }

type plan struct {
	lake       *Lake
	survey     *survey
	targetSize int64
	minFiles   int
	groups     []group
	fragments  int64
	partitions int
	leftAlone  string
	unmeasured string
	// indexOnly rewrites each file that lacks a bloom filter by itself, and no other.
	indexOnly bool
	// forTrino takes no file for its lack of a bloom filter, since the new one could lack it too.
	forTrino bool
}

// Plan implements backend.Lake.
func (l *Lake) Plan(ctx context.Context, graph, key string, options ledger.Options) (_ backend.Plan, err error) {
	defer contain(&err)
	p, err := l.newPlan(ctx, graph, key, options)
	if err != nil {
		return nil, err
	}
	if p.indexOnly && !p.survey.wantsBloom() {
		p.leftAlone = p.whyNoIndexWork(0)
		return p, nil
	}
	if !p.survey.wantsBloom() {
		files, few, err := p.survey.tooFewFiles()
		if err != nil {
			return nil, err
		}
		if few {
			p.fragments, p.leftAlone = files, fewFilesReason(files)
			return p, nil
		}
	}
	if err := p.choose(ctx, options.Partitions); err != nil {
		return nil, err
	}
	if len(p.groups) == 0 {
		p.survey = p.survey.newSurvey() // Many such plans may wait for their turn, and need no manifests.
		return p, nil
	}
	if err := p.survey.checkWhole(); err != nil {
		return nil, err
	}
	if options.MaxBlobBytes > 0 {
		p.measureBlobs()
	}
	return p, nil
}

func (l *Lake) newPlan(ctx context.Context, graph, key string, options ledger.Options) (*plan, error) {
	v, err := l.loadOn(ctx, graph, key, options.Branch)
	if err != nil {
		return nil, err
	}
	own := v.meta.Properties().GetInt64(table.WriteTargetFileSizeBytesKey, 0)
	return &plan{
		lake:       l,
		survey:     v.newSurvey(),
		targetSize: cmp.Or(options.TargetFileSize, max(own, 0), table.WriteTargetFileSizeBytesDefault),
		minFiles:   max(options.MinInputFiles, defaultMinInputFiles),
		indexOnly:  options.IndexOnly,
		forTrino:   options.Executor == ledger.Trino,
	}, nil
}

func fewFilesReason(files int64) string {
	if files == 0 {
		return "the table has no data files"
	}
	return "the table is one file"
}

// choose sorts the files that are worth rewriting into groups.
func (p *plan) choose(ctx context.Context, patterns []string) error {
	if err := p.survey.readManifests(ctx, nil); err != nil {
		return err
	}
	if err := p.markUnindexed(ctx); err != nil {
		return err
	}
	p.fragments = int64(len(p.survey.data))
	refusal := p.survey.refusal()
	specs, stored := p.survey.layouts(), p.survey.footers()
	current, err := specs.current()
	if err != nil {
		return err
	}
	var matched, small int
	buckets, refused, partitions := map[string]*group{}, map[string]int{}, map[string]bool{}
	for _, src := range p.survey.data {
		own, err := specs.get(src.File.SpecID())
		if err != nil {
			return err
		}
		home := own.partitionOf(src.File)
		partitions[home.key()] = true
		if refusal != "" || !home.matches(patterns) {
			continue
		}
		matched++
		if src.File.FileSizeBytes() >= p.targetSize-p.targetSize/4 && !src.due() || p.indexOnly && !src.unindexed {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		why, err := stored.fileRefusal(src, home)
		if err != nil {
			return err
		}
		if why != "" {
			refused[why]++
			continue
		}
		small++
		// Files move to the current spec where that merges partitions. Where it
		// would split them, they keep their own: a run never adds files.
		if own.determines(current) {
			home = current.partitionOf(src.File)
		}
		// A group in which some files lack row ids would lose them all.
		key := fmt.Sprint(home.key(), src.FirstRowID != nil)
		if buckets[key] == nil {
			buckets[key] = &group{partition: home}
		}
		buckets[key].sources = append(buckets[key].sources, src)
	}
	p.partitions = len(partitions)
	for _, key := range slices.Sorted(maps.Keys(buckets)) {
		p.pack(*buckets[key])
	}
	p.leftAlone = cmp.Or(refusal, describeRefused(refused), p.whyNoWork(matched, small))
	return nil
}

func describeRefused(refused map[string]int) string {
	var parts []string
	for _, why := range slices.Sorted(maps.Keys(refused)) {
		parts = append(parts, fmt.Sprintf("%d left alone: %s", refused[why], why))
	}
	return strings.Join(parts, "; ")
}

func (p *plan) whyNoWork(matched, small int) string {
	switch {
	case p.indexOnly:
		return p.whyNoIndexWork(matched)
	case len(p.groups) > 0:
		return ""
	case p.fragments < 2:
		return fewFilesReason(p.fragments)
	case matched == 0:
		return "no partition matches the filter"
	case small == 0:
		return "every file is near or above the target size of " + humanize.IBytes(uint64(p.targetSize))
	default:
		return fmt.Sprintf("no partition has %d small files worth merging", p.minFiles)
	}
}

// pack fills groups in the order in which the files were written, which keeps their column bounds tight.
func (p *plan) pack(bucket group) {
	slices.SortStableFunc(bucket.sources, func(a, b *source) int {
		return cmp.Or(cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.File.FilePath(), b.File.FilePath()))
	})
	var bin []*source
	var size int64
	flush := func() {
		if bin = withoutBulky(bin, size); p.worthwhile(bin) {
			p.groups = append(p.groups, group{partition: bucket.partition, sources: bin})
		}
		bin, size = nil, 0
	}
	for _, src := range bucket.sources {
		if len(bin) > 0 && (p.indexOnly || size+src.File.FileSizeBytes() > p.targetSize) {
			flush()
		}
		bin, size = append(bin, src), size+src.File.FileSizeBytes()
	}
	flush()
}

func withoutBulky(bin []*source, size int64) []*source {
	i := slices.IndexFunc(bin, func(src *source) bool {
		own := src.File.FileSizeBytes()
		return own >= bulkyBytes && own > bulkyRatio*(size-own) && !src.due()
	})
	if i < 0 {
		return bin
	}
	size -= bin[i].File.FileSizeBytes()
	return withoutBulky(slices.Delete(bin, i, i+1), size)
}

func (p *plan) worthwhile(sources []*source) bool {
	return len(sources) >= p.minFiles || slices.ContainsFunc(sources, (*source).due)
}

func (p *plan) measureBlobs() {
	ids := blobFieldIDs(p.survey.meta.CurrentSchema())
	for _, g := range p.groups {
		for _, src := range g.sources {
			var err error
			if src.blobBytes, err = p.survey.blobBytes(src.File, ids); err != nil {
				p.unmeasured = err.Error()
				return
			}
		}
	}
}

func (p *plan) Outline() backend.Outline {
	outline := backend.Outline{Location: p.survey.location, Filtered: p.survey.wantsBloom(), Fragments: p.fragments, LeftAlone: p.leftAlone, Unmeasured: p.unmeasured, Edges: p.survey.edges() != nil}
	for _, g := range p.groups {
		size := g.measure()
		outline.Source = outline.Source.Plus(size)
		outline.Outputs += max(1, (size.Bytes+p.targetSize-1)/p.targetSize)
	}
	return outline
}

func (p *plan) Split(pieces int) {
	whole := p.groups
	p.groups = nil
	for _, g := range whole {
		for sources := range slices.Chunk(g.sources, max(p.minFiles, (len(g.sources)+pieces-1)/pieces)) {
			if p.worthwhile(sources) {
				p.groups = append(p.groups, group{partition: g.partition, sources: sources})
			}
		}
	}
}

func (p *plan) Fit(ceiling backend.Measure) bool {
	var kept []group
	var total backend.Measure
	for _, g := range p.groups {
		// Smallest first, so that each run of a chain merges as many files as it can.
		bySize := slices.SortedStableFunc(slices.Values(g.sources), func(a, b *source) int {
			return cmp.Compare(a.File.FileSizeBytes(), b.File.FileSizeBytes())
		})
		chosen, sum := map[*source]bool{}, total
		for _, src := range bySize {
			if _, over := sum.Plus(src.measure()).Over(ceiling); !over {
				chosen[src], sum = true, sum.Plus(src.measure())
			}
		}
		g.sources = slices.DeleteFunc(slices.Clone(g.sources), func(src *source) bool { return !chosen[src] })
		if p.worthwhile(g.sources) {
			kept, total = append(kept, g), sum
		}
	}
	if len(kept) > 0 {
		p.groups = kept
	}
	return len(kept) > 0
}
