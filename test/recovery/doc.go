// Package recovery tests, through the built program and real git, that every way of leaving a
// repository stuck is found, remedied without losing a line, and undone.
package recovery
