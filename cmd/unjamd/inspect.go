package main

import (
	"context"
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"github.com/unjam-dev/unjam/internal/engine"
	"github.com/unjam-dev/unjam/internal/engine/daemon"
	"github.com/unjam-dev/unjam/internal/engine/policy"
	"github.com/unjam-dev/unjam/internal/owner"
)

// The hidden commands in this file are how unjam reads tables without linking Iceberg. They print JSON.

func printAnswer[Answer any](ctx context.Context, root string, question func(*engine.Engine, policy.Actor) (Answer, error)) error {
	answer, err := daemon.Inspect(ctx, root, question)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(answer)
}

func printGraphs(cmd *cobra.Command, args []string) error {
	return printAnswer(cmd.Context(), args[0], func(e *engine.Engine, actor policy.Actor) ([]owner.Graph, error) {
		return e.Graphs(cmd.Context(), actor)
	})
}

func newInspect() *cobra.Command {
	cmd := &cobra.Command{Use: "inspect", Hidden: true}
	cmd.AddCommand(&cobra.Command{
		Use: "graphs ROOT", Args: cobra.ExactArgs(1), RunE: printGraphs,
	}, &cobra.Command{
		Use: "tables ROOT GRAPH", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return printAnswer(cmd.Context(), args[0], func(e *engine.Engine, actor policy.Actor) ([]owner.TableHealth, error) {
				return e.Tables(cmd.Context(), actor, args[1])
			})
		},
	})
	cmd.AddCommand(
		newQuestion("preview", (*engine.Engine).Preview),
		newQuestion(owner.AskCleanup.Name, (*engine.Engine).PreviewCleanup),
		newQuestion(owner.AskIndex.Name, (*engine.Engine).PreviewIndex),
		newQuestion(owner.AskFullText.Name, (*engine.Engine).PreviewFullText),
		newQuestion(owner.AskRepair.Name, (*engine.Engine).RepairReport),
		newQuestion(owner.AskSearch.Name, (*engine.Engine).Search),
		newQuestion(owner.AskNeighbors.Name, (*engine.Engine).Neighbors),
	)
	return cmd
}

func newQuestion[Question, Answer any](name string, ask func(*engine.Engine, context.Context, policy.Actor, string, Question) (Answer, error)) *cobra.Command {
	return &cobra.Command{
		Use: name + " ROOT GRAPH < QUESTION", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			var question Question
			if err := json.NewDecoder(os.Stdin).Decode(&question); err != nil {
				return err
			}
			return printAnswer(cmd.Context(), args[0], func(e *engine.Engine, actor policy.Actor) (Answer, error) {
				return ask(e, cmd.Context(), actor, args[1], question)
			})
		},
	}
}

func newInit() *cobra.Command {
	return &cobra.Command{
		Use: "init ROOT < CATALOG", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var catalog owner.Catalog
			if err := json.NewDecoder(os.Stdin).Decode(&catalog); err != nil {
				return err
			}
			if err := daemon.Init(cmd.Context(), args[0], catalog); err != nil {
				return err
			}
			return printGraphs(cmd, args)
		},
	}
}
