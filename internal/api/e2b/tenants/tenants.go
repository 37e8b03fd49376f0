// Package tenants keeps the service's tenants, their quotas and the hashes of their keys.
// Commands change them in one file, which a running server reads again whenever it has changed.
package tenants

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
)

// Default is the operator's own tenant. It starts with no quota, and may read the server's metrics.
const Default = "default"

const maxNameLength = 63

// StartingQuota is that of a new tenant other than Default.
// With half of the host's memory, it can neither run the host out of it nor book all that tenants may hold.
func StartingQuota() api.Quota {
	var host unix.Sysinfo_t
	_ = unix.Sysinfo(&host) // it fails only for a bad pointer
	hostMiB := int64(host.Totalram) * int64(host.Unit) >> 20
	return api.Quota{Sandboxes: 100, Memory: units.MiB(hostMiB / 2), Rate: 100}
}

// Key is what is kept of an API key.
type Key struct {
	ID        string    `json:"id"` // names it in commands and in the audit log
	Tenant    string    `json:"tenant"`
	Hash      string    `json:"hash,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
}

// Roll lists all tenants and keys.
type Roll struct {
	Quotas map[string]api.Quota `json:"quotas"`
	Keys   []Key                `json:"keys"`
}

// hashOf needs no salt or stretching, since a key that is stored has 160 random bits.
func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// PathIn is where the service's folder keeps its roll.
func PathIn(dir string) string { return stored.Path(dir, "tenants") }

// Read returns the roll in a file, which need not exist.
func Read(path string) (Roll, error) {
	roll, err := stored.Read[Roll](path)
	if errors.Is(err, fs.ErrNotExist) {
		return Roll{Quotas: map[string]api.Quota{Default: {}}, Keys: []Key{}}, nil
	}
	return roll, err
}

// Change stores what change makes of the roll, unless it fails.
func Change(path string, change func(*Roll) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(strings.TrimSuffix(path, ".json") + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	roll, err := Read(path)
	if err != nil {
		return err
	}
	if err := change(&roll); err != nil {
		return err
	}
	return stored.Write(path, roll)
}

// Ensure adds a tenant, unless there is one of that name.
func (r *Roll) Ensure(tenant string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789_-"
	if tenant == "" || len(tenant) > maxNameLength || strings.Trim(tenant, allowed) != "" {
		const problem = "%.80q is no name for a tenant; use 1 to %d small letters, digits, '_' and '-'"
		return api.Errorf(sandbox.ErrInvalid, problem, tenant, maxNameLength)
	}
	if _, exists := r.Quotas[tenant]; !exists {
		r.Quotas[tenant] = StartingQuota()
	}
	return nil
}

// AddKey makes a key for a tenant. The secret cannot be had again.
func (r *Roll) AddKey(tenant string) (key Key, secret string, err error) {
	if err := r.Ensure(tenant); err != nil {
		return key, "", err
	}
	var random [20]byte
	_, _ = rand.Read(random[:]) // it never fails
	secret = "e2b_" + hex.EncodeToString(random[:])
	hash := hashOf(secret)
	key = Key{ID: hash[:12], Tenant: tenant, Hash: hash, CreatedAt: time.Now().UTC().Truncate(time.Second)}
	r.Keys = append(r.Keys, key)
	return key, secret, nil
}

// Revoke takes away a key, which is named by its id or by its secret.
func (r *Roll) Revoke(name string) (Key, error) {
	index := slices.IndexFunc(r.Keys, func(key Key) bool { return key.ID == name || key.Hash == hashOf(name) })
	if index < 0 {
		return Key{}, api.Errorf(sandbox.ErrNotFound, "there is no such key; `nativesandbox api keys ls` has their ids")
	}
	key := r.Keys[index]
	r.Keys = slices.Delete(r.Keys, index, index+1)
	return key, nil
}
