// Package bench times the built programs beside their peers. Each workload is a file with one
// benchmark, which builds its own input. Run them with make bench; docs/speed.md has the figures.
package bench
