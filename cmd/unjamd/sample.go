package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/unjam-dev/unjam/internal/engine/sample"
)

func newSample() *cobra.Command {
	var crashed bool
	build := &cobra.Command{
		Use: "build ROOT", Short: "Make a root with fragmented tables", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			if err := sample.Build(cmd.Context(), root); err != nil || !crashed {
				return err
			}
			return sample.Crash(cmd.Context(), root)
		},
	}
	build.Flags().BoolVar(&crashed, "crashed", false, "leave a run in doubt")
	cmd := &cobra.Command{Use: "sample", Short: "Build the tables of unjam's demo", Hidden: true}
	cmd.AddCommand(build, &cobra.Command{
		Use: "fragment ROOT", Short: "Append small files to a sample's tables", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return sample.Fragment(cmd.Context(), args[0]) },
	})
	return cmd
}
