package tui

import (
	"context"

	"github.com/unjam-dev/unjam/internal/ops"
	"github.com/unjam-dev/unjam/internal/owner"
	"github.com/unjam-dev/unjam/internal/sys/text"
	"github.com/unjam-dev/unjam/internal/tui/draw"
)

// faultFiles is how many of a fault's files are drawn.
const faultFiles = 5

func (c *console) repairReport() {
	c.withTables("Examine", func(root string, graphs []owner.Graph, graph string, tables []string) {
		scope := ops.OptimizeRequest{Root: root}
		f := &form{title: "Examine " + root, questions: scopeQuestions(&scope, graphs, graph, tables, false, "Every snapshot is read down to its files. Nothing is changed.")}
		f.done = choice{"examine", func() { c.showRepairReport(root, scope.Graph, scope.Options.Tables) }}
		c.dialog = f
	})
}

func (c *console) showRepairReport(root, graph string, tables []string) {
	title, command := "Repair report on "+graph+" in "+root, text.Command("unjam", "repair-report", root, graph)
	await(c, title, func(ctx context.Context) (owner.RepairReport, error) {
		return c.ops.RepairReport(ctx, root, graph, tables)
	}, func(report owner.RepairReport) {
		c.dialog = &sheet{title: title, command: command, next: c.closing(), body: func(p *draw.Page) {
			p.Wrap(draw.Plain.Text(report.Summary()))
			for _, fault := range report.Faults {
				drawFault(p, fault)
			}
			drawCommand(p, command)
		}}
	})
}

func drawFault(p *draw.Page, fault owner.Fault) {
	role := draw.Warn
	if fault.Damage {
		role = draw.Bad
	}
	p.Gap()
	p.Wrap(draw.Strong.Text(fault.Key+": "), role.Text(fault.Weight()+": "), draw.Plain.Text(fault.Detail))
	shown := fault.Files[:min(len(fault.Files), faultFiles)]
	for _, file := range shown {
		p.Item(draw.Space(4), draw.Join(dot, draw.Dim.Text(file.Location), draw.Dim.Text(file.Detail)))
	}
	if more := fault.FileCount - len(shown); more > 0 {
		p.Item(draw.Space(4), draw.Dim.Text("and "+text.Count(more, "more file")))
	}
	p.Item(draw.Space(2), draw.Plain.Text(fault.Advice))
	if fault.Command != "" {
		p.Item(draw.Space(4), draw.Accent.Text(fault.Command))
	}
}
