package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	recordFormat = 2
	// KeptVersions is how many versions of a function are kept.
	KeptVersions = 10
)

// errFirstFormat says that a record holds its bundle, and has to be migrated.
var errFirstFormat = errors.New("it is of the first format")

// Record is all that is stored of a function, but for its bundles.
// It may have secrets and no version: those of a PATH, or of a function that is yet to be deployed.
type Record struct {
	Format int `json:"version"`
	// Revision is another at each change.
	Revision  string    `json:"revision"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
	Pool      *PoolSize `json:"pool,omitempty"`
	// Serving is the number of the version that answers requests.
	Serving  int               `json:"serving,omitempty"`
	Versions []Version         `json:"versions,omitempty"` // the oldest first
	Secrets  map[string]Secret `json:"secrets,omitempty"`
}

// Version is one upload of a function.
type Version struct {
	Number int `json:"number"`
	// Replaced is the number of the version that served when this one was deployed.
	Replaced   int       `json:"replaced,omitempty"`
	DeployedAt time.Time `json:"deployedAt"`
	Manifest   []byte    `json:"manifest,omitempty"` // the one in force, wherever it came from
	Profile    string    `json:"profile,omitempty"`
	Signature  []byte    `json:"signature,omitempty"`

	// These describe the bundle, so that it need not be read to be listed.
	SHA256       string `json:"sha256"`
	Bytes        int    `json:"bytes"`
	ESZIPBytes   int    `json:"eszipBytes"`
	BundleFormat string `json:"bundleFormat"`
	V8Version    string `json:"v8Version,omitempty"`
}

// Secret is a variable of one function.
type Secret struct {
	Value     string    `json:"value"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// PoolSize is how many isolates a function asks for. An isolate has one
// context, so the context figures are kept only to be shown again.
type PoolSize struct {
	Min        int `json:"min"`
	Max        int `json:"max"`
	ContextMin int `json:"context_min"`
	ContextMax int `json:"context_max"`
}

// Digest returns the SHA256 of the version that has a bundle.
func Digest(bundle []byte) string {
	digest := sha256.Sum256(bundle)
	return hex.EncodeToString(digest[:])
}

// Find returns the version with a number, or nil.
func (r *Record) Find(number int) *Version {
	i := slices.IndexFunc(r.Versions, func(v Version) bool { return v.Number == number })
	if i < 0 {
		return nil
	}
	return &r.Versions[i]
}

// Add numbers a version, has it serve, and forgets the oldest of too many.
func (r *Record) Add(v Version) {
	v.Number = 1
	if len(r.Versions) == 0 {
		r.CreatedAt = v.DeployedAt
	} else {
		v.Number = r.Versions[len(r.Versions)-1].Number + 1
	}
	v.Replaced = r.Serving
	r.Serving = v.Number
	r.UpdatedAt = v.DeployedAt
	r.Versions = append(r.Versions, v)
	r.Versions = r.Versions[max(len(r.Versions)-KeptVersions, 0):]
}

// Previous returns the version that the serving one replaced, or nil if that is not kept.
// So a rollback never leads to a version that an earlier rollback left.
func (r *Record) Previous() *Version {
	serving := r.Find(r.Serving)
	if serving == nil {
		return nil
	}
	return r.Find(serving.Replaced)
}

func (r *Record) revise() {
	r.Format = recordFormat
	r.Revision = rand.Text()
}

// digests are those of the bundles that the record needs. It may be nil.
func (r *Record) digests() []string {
	digests := []string{}
	if r == nil {
		return digests
	}
	for _, v := range r.Versions {
		digests = append(digests, v.SHA256)
	}
	return digests
}

// decodeEntry reads a record. An error names the place where it is kept.
func decodeEntry(place string, encoded []byte) Entry {
	r, err := decodeRecord(encoded)
	if err != nil {
		return Entry{Err: fmt.Errorf("%s cannot be read: %w", place, err)}
	}
	return Entry{Record: r}
}

func decodeRecord(encoded []byte) (*Record, error) {
	// The format comes first, because another one has other fields.
	var header struct{ Version int }
	if err := json.Unmarshal(encoded, &header); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if header.Version > recordFormat {
		return nil, ErrNewer
	}
	if header.Version < recordFormat {
		return nil, errFirstFormat
	}
	r := &Record{}
	if err := json.Unmarshal(encoded, r); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	lacksServing := len(r.Versions) > 0 && r.Find(r.Serving) == nil
	if r.Revision == "" || lacksServing || slices.ContainsFunc(r.digests(), isNoDigest) {
		return nil, ErrDamaged
	}
	return r, nil
}

func isNoDigest(text string) bool {
	digest, err := hex.DecodeString(text)
	return err != nil || len(digest) != sha256.Size
}
