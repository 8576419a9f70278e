package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/unjam-dev/unjam/internal/ops"
	"github.com/unjam-dev/unjam/internal/owner"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

func newInit(a *app) *cobra.Command {
	var request ops.InitRequest
	cmd := &cobra.Command{
		Use:   "init ROOT --catalog URI",
		Short: "Make a maintenance root for an existing Iceberg catalog",
		Long: `Make a maintenance root: a directory that holds unjam.toml and the record of runs.
The catalog and its tables are only read. Runs act as the user who owns ROOT.`,
		Example: "  unjam init /srv/lake/maintenance --catalog sqlite:////srv/lake/catalog.db",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Root = args[0]
			graphs, err := a.ops.InitRoot(cmd.Context(), request)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(owner.GraphList{Graphs: graphs})
			}
			say(os.Stdout, "%s maintains %s.", request.Root, text.Count(len(graphs), "namespace"))
			printGraphs(request.Root, graphs)
			return nil
		},
	}
	cmd.Flags().StringVar(&request.Catalog, "catalog", "", "the SQLite catalog's `URI`, or its path")
	cmd.Flags().StringVar(&request.CatalogName, "catalog-name", "", "the catalog's `NAME`, if the database holds several")
	_ = cmd.MarkFlagRequired("catalog")
	return cmd
}

func printGraphs(root string, graphs []owner.Graph) {
	var rows [][]string
	for _, graph := range graphs {
		rows = append(rows, []string{graph.ID, text.Count(len(graph.Tables), "table")})
	}
	printTable(os.Stdout, "  ", rows)
	if len(graphs) > 0 {
		say(os.Stdout, "See what a run would gain: %s", text.Command("unjam", "tables", root, graphs[0].ID))
	}
}
