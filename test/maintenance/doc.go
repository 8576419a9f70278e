// Package maintenance tests table maintenance through the built programs.
package maintenance
