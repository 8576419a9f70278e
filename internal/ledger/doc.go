// Package ledger keeps a root's maintenance record: its format, its rules and
// bounds, the conditional store that it lives in, and how to read it.
//
// Anyone may read a record. Only the root's owner writes it, through a Book.
package ledger
