// Package about gives a program its version and its manual, both taken from the program itself.
package about

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// version is the tag or commit that the Go toolchain stamped into this build.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Attach adds --version to a root command, and a hidden command that packaging uses to write its manual.
func Attach(root *cobra.Command) {
	root.Version = fmt.Sprintf("%s (%s, %s/%s)", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	root.DisableAutoGenTag = true
	root.AddCommand(&cobra.Command{
		Use: "manual [DIR]", Short: "Write man pages into DIR, or print the manual as Markdown", Hidden: true, Args: cobra.MaximumNArgs(1),
		PersistentPreRunE: func(*cobra.Command, []string) error { return nil },
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				_, err := fmt.Fprint(cmd.OutOrStdout(), markdown(root))
				return err
			}
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: root.Name() + " " + version(), Manual: "unjam manual"}, args[0])
		},
	})
}

func markdown(cmd *cobra.Command) string {
	var page strings.Builder
	level := "##"
	if cmd.HasParent() {
		level = "###"
	}
	fmt.Fprintf(&page, "\n%s %s\n\n%s.\n\n```\n%s\n", level, cmd.CommandPath(), cmd.Short, strings.TrimSuffix(cmd.UseLine(), " [flags]"))
	for _, part := range []string{cmd.Long, cmd.LocalFlags().FlagUsagesWrapped(110), cmd.Example} {
		if part != "" {
			fmt.Fprintf(&page, "\n%s\n", strings.TrimRight(part, "\n"))
		}
	}
	page.WriteString("```\n")
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() && child.Name() != "completion" {
			page.WriteString(markdown(child))
		}
	}
	return page.String()
}
