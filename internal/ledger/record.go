package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/oklog/ulid/v2"
)

const (
	formatVersion = 1
	recordKey     = "maintenance.json"
	identityKey   = "state.json"
	progressKey   = "progress.json"

	// MaxUnresolved is how many runs may be in doubt before submits are refused.
	MaxUnresolved  = 4
	maxTerminal    = 32
	maxRecordBytes = 4 << 20
)

// A record that has one of these errors is never written.
var (
	ErrInvalid = errors.New("the maintenance record cannot be used")
	ErrForeign = errors.New("the maintenance record belongs to another root")
)

// Record is the content of maintenance.json.
type Record struct {
	Version  int        `json:"version"`
	LedgerID string     `json:"ledger_id"`
	Active   *Operation `json:"active,omitempty"`
	// Unresolved runs are all publishing, and are never evicted.
	Unresolved []Operation `json:"unresolved,omitempty"`
	// Terminal runs are last finished first, and are never edited.
	Terminal []Operation `json:"terminal,omitempty"`
	// EvictionMarkMS is the greatest id time among the runs that were dropped.
	EvictionMarkMS uint64 `json:"eviction_mark_ms,omitempty"`
	// ResumeAt is where each graph's next run starts.
	ResumeAt map[string]string `json:"resume_at,omitempty"`
	// ReloadRefused says why the owner that wrote it is not using its files as they now are.
	ReloadRefused string `json:"reload_refused,omitempty"`
	// Writer is the lock id of the owner that wrote last.
	Writer string `json:"writer,omitempty"`
	// Revision makes every write change the content, so that a put that arrives late finds another version.
	Revision uint64 `json:"revision,omitempty"`
}

// identity is the content of state.json, which ties a record to its root.
type identity struct {
	Version  int    `json:"version"`
	LedgerID string `json:"ledger_id"`
}

// ParseID accepts only the canonical spelling of a ULID.
func ParseID(id string) (ulid.ULID, error) {
	parsed, err := ulid.ParseStrict(id)
	if err != nil || parsed.String() != id {
		return parsed, fmt.Errorf("%q is not a run id: that is a ULID, 26 upper-case Crockford base-32 characters", id)
	}
	return parsed, nil
}

// Operations lists the active run, then the unresolved ones, then the rest.
func (r *Record) Operations() []Operation {
	var active []Operation
	if r.Active != nil {
		active = append(active, *r.Active)
	}
	return slices.Concat(active, r.Unresolved, r.Terminal)
}

// Find returns the run with an id.
func (r *Record) Find(id string) (Operation, bool) {
	all := r.Operations()
	if i := slices.IndexFunc(all, func(op Operation) bool { return op.ID == id }); i >= 0 {
		return all[i], true
	}
	return Operation{}, false
}

// Finish moves a run that has just become terminal to the head of the history.
func (r *Record) Finish(op Operation) {
	if r.Active != nil && r.Active.ID == op.ID {
		r.Active = nil
	}
	r.Unresolved = slices.DeleteFunc(r.Unresolved, func(other Operation) bool { return other.ID == op.ID })
	r.Terminal = slices.Insert(r.Terminal, 0, op)
	if op.State != Succeeded || op.CutShort() || op.Kind != KindOptimize || op.Options.Tables != nil {
		return
	}
	if op.ResumeAt == "" {
		delete(r.ResumeAt, op.Graph)
		return
	}
	if r.ResumeAt == nil {
		r.ResumeAt = map[string]string{}
	}
	r.ResumeAt[op.Graph] = op.ResumeAt
}

// encode drops the oldest terminal runs until the record is within its bounds, and returns those too.
func (r *Record) encode() (data []byte, evicted []Operation, err error) {
	for {
		if len(r.Terminal) <= maxTerminal {
			if data, err = json.Marshal(r); err != nil || len(data) <= maxRecordBytes {
				return data, evicted, err
			}
			if len(r.Terminal) <= 1 {
				return nil, nil, fmt.Errorf("the record would pass %d bytes", maxRecordBytes)
			}
		}
		oldest := r.Terminal[len(r.Terminal)-1]
		r.Terminal, evicted = r.Terminal[:len(r.Terminal)-1], append(evicted, oldest)
		r.EvictionMarkMS = max(r.EvictionMarkMS, ulid.MustParse(oldest.ID).Time())
	}
}

// decode parses a record. A writer must be strict, or it would drop the fields that it does not know.
func decode(data []byte, strict bool) (*Record, error) {
	var record Record
	decoder := json.NewDecoder(bytes.NewReader(data))
	if strict {
		decoder.DisallowUnknownFields()
	}
	err := decoder.Decode(&record)
	if record.Version > formatVersion {
		return nil, fmt.Errorf("%w: it has version %d, and this release reads version %d; upgrade unjam", ErrInvalid, record.Version, formatVersion)
	}
	if err == nil && len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		err = errors.New("something follows the record")
	}
	if err == nil {
		err = record.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w. If a newer unjam wrote it, upgrade. Otherwise restore %s/%s from a backup, "+
			"or move it aside to start a new one, which loses only the history of runs", ErrInvalid, err, ClusterDir, recordKey)
	}
	return &record, nil
}

// Validate checks the rules on ids and on which state belongs in which section.
func (r *Record) Validate() error {
	switch {
	case r.Version != formatVersion:
		return fmt.Errorf("it has version %d", r.Version)
	case len(r.Unresolved) > MaxUnresolved:
		return errors.New("it lists too many unresolved runs")
	case r.Active != nil && !slices.Contains([]State{Accepted, Running, Publishing}, r.Active.State):
		return fmt.Errorf("its active run is %q", r.Active.State)
	case slices.ContainsFunc(r.Unresolved, func(op Operation) bool { return op.State != Publishing }):
		return errors.New("an unresolved run is not publishing")
	case slices.ContainsFunc(r.Terminal, func(op Operation) bool { return !op.State.Terminal() }):
		return errors.New("a finished run has no terminal state")
	}
	seen := map[string]bool{}
	for _, op := range r.Operations() {
		if _, err := ParseID(op.ID); err != nil {
			return err
		}
		if seen[op.ID] {
			return fmt.Errorf("it lists run %s twice", op.ID)
		}
		seen[op.ID] = true
	}
	return nil
}
