// Package records keeps what is stored of sandboxes in a state root: a folder, a record and a lock for each
// name, and the host's ids behind them. It asks the kernel nothing about a sandbox, and starts nothing.
//
// What a sandbox must remember across a reboot is a field of Record, or of Settings if a user chooses it.
package records

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
)

// Version is that of the records that this release writes.
const Version = 2

const idBytes = 8

// Record is all that is stored of a sandbox. Whether it runs is asked of the kernel.
type Record struct {
	Version     int       `json:"version"`
	Name        string    `json:"name"`
	ID          string    `json:"id"`
	WorkspaceID string    `json:"workspaceId"` // the id of the build that began it
	OverlayID   string    `json:"overlayId"`   // likewise
	CreatedAt   time.Time `json:"createdAt"`
	Temporary   bool      `json:"temporary,omitempty"`
	Settings    Settings  `json:"settings"`
	// Stacks are the layers, from a snapshot, beneath the overlay and the workspace.
	Stacks map[string][]layers.Layer `json:"stacks,omitempty"`
}

// NewID returns a random id for a build.
func NewID() string {
	var id [idBytes]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func isID(text string) bool {
	id, err := hex.DecodeString(text)
	return err == nil && len(id) == idBytes
}

// Decode reads a record of any version up to this one, and checks it.
func Decode(encoded []byte) (*Record, error) {
	var rec Record
	err := json.Unmarshal(encoded, &rec) // fills in the version even if another field has changed its type
	if rec.Version == 1 {                // each build had an overlay of its own
		rec.Version = Version
		rec.OverlayID = rec.ID
		rec.Settings.CapDrop = []string{AllCapabilities} // and only the capabilities that were added
	}
	switch {
	case rec.Version > Version:
		return nil, errkind.ErrVersion
	case err != nil:
		return nil, err
	case rec.Version < 1 || !isID(rec.ID) || !isID(rec.WorkspaceID) || !isID(rec.OverlayID):
		return nil, errors.New("it lacks a version or an id")
	}
	return &rec, rec.Settings.Check()
}

// HasImageOf says whether the overlay of another build fits this one.
func (r *Record) HasImageOf(other *Record) bool {
	return r.Settings.Image.Digest == other.Settings.Image.Digest
}
