package omnigraph

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/owner"
)

// ErrNoHealth refuses the questions that only unjam's own engine can answer.
var ErrNoHealth = errors.New("omnigraph reports no file counts and previews no run; unjam runs shows what its runs did")

type graphList struct {
	Graphs []struct {
		ID string `json:"graph_id"`
	} `json:"graphs"`
}

// graphNames falls back on discovery, which needs no graph_list grant.
func (s *Server) graphNames(ctx context.Context) ([]string, error) {
	list, err := owner.Call[graphList](ctx, s.client, http.MethodGet, "/graphs", nil)
	if refusal, ok := errors.AsType[*owner.RefusalError](err); ok && refusal.Code == owner.CodeForbidden {
		if discovered, discoveryErr := owner.Call[graphList](ctx, s.client, http.MethodGet, "/graphs/discovery", nil); discoveryErr == nil {
			list, err = discovered, nil
		}
	}
	var names []string
	for _, graph := range list.Graphs {
		names = append(names, graph.ID)
	}
	return names, err
}

// Graphs lists the graphs. A graph's Tables are nil where the caller may not read it.
func (s *Server) Graphs(ctx context.Context) ([]owner.Graph, error) {
	names, err := s.graphNames(ctx)
	graphs := []owner.Graph{}
	for _, name := range names {
		graphs = append(graphs, s.Graph(ctx, name))
	}
	return graphs, err
}

// Graph lists one graph's tables, where the server allows.
func (s *Server) Graph(ctx context.Context, name string) owner.Graph {
	snapshot, _ := owner.Call[struct {
		Datasets []struct {
			Kind string `json:"entity_kind"`
			Type string `json:"type_name"`
		} `json:"datasets"`
	}](ctx, s.client, http.MethodGet, "/graphs/"+url.PathEscape(name)+"/snapshot?branch="+ledger.MainBranch, nil)
	graph := owner.Graph{ID: name}
	for _, dataset := range snapshot.Datasets {
		graph.Tables = append(graph.Tables, dataset.Kind+":"+dataset.Type)
	}
	slices.Sort(graph.Tables)
	return graph
}

// Tables implements owner.Inspector by refusing.
func (*Server) Tables(context.Context, string) ([]owner.TableHealth, error) { return nil, ErrNoHealth }

// Preview implements owner.Inspector by refusing.
func (*Server) Preview(context.Context, string, ledger.Options) (owner.Preview, error) {
	return owner.Preview{}, ErrNoHealth
}

// History is empty: only the root's record has one.
func (*Server) History(context.Context) ([]ledger.Summary, error) { return []ledger.Summary{}, nil }

// Runs shows that the server answers, with the runs that this process started or looked up.
func (s *Server) Runs(ctx context.Context) (ledger.Root, error) {
	root := ledger.Root{
		Owner: ledger.OwnerLive, Engine: ledger.EngineOmnigraph, Problems: []string{}, ResumeAt: map[string]string{}, Runs: []ledger.Run{},
		Notes: []string{"an omnigraph server lists no runs; to see them all, name its root as a place, or as root under [servers] in the config"},
	}
	if _, err := s.client.Probe(ctx); err != nil {
		return ledger.Root{}, err
	}
	s.mu.Lock()
	seen := slices.Clone(s.seen)
	s.mu.Unlock()
	for _, lookup := range seen {
		if op := lookup.Operation; lookup.InProgress {
			var err error
			if lookup, err = s.Lookup(ctx, op.Graph, op.ID); err != nil {
				return ledger.Root{}, err
			}
		}
		if lookup.Operation != nil {
			root.Runs = append(root.Runs, lookup.Run())
		}
	}
	return root, nil
}
