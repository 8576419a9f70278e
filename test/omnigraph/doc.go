// Package omnigraph tests the built program against omnigraph's records, and against a strict
// stand-in for its server. No real server is involved.
package omnigraph
