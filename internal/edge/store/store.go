// Package store keeps what a gateway's admin API was given: functions with their versions and secrets, and the
// table of hosts. It keeps them in a folder or in PostgreSQL, and either may be shared by several gateways.
//
// A function is a small Record, and a bundle for each of its versions, which is read only when it is asked for.
package store

import (
	"context"
	"errors"
	"time"
)

var (
	// ErrNewer says that something is in a format that this release does not know. It is left as it is.
	ErrNewer = errors.New("it was written by a newer nativesandbox; upgrade, or remove it")
	// ErrDamaged says that a record is no record. A new version of its function replaces it.
	ErrDamaged = errors.New("it is damaged")
	// ErrNoBundle says that the store lacks the bundle of a version.
	ErrNoBundle = errors.New("its bundle is not in the store")
)

// Store is safe for many goroutines, and for many gateways.
type Store interface {
	// Stamps is cheap while nothing changes. The caller must not change the result.
	Stamps(ctx context.Context) (Stamps, error)
	// Read returns an entry for each name. That of a name which is not stored is zero.
	Read(ctx context.Context, names ...string) (map[string]Entry, error)
	// Bundle returns the bundle of one of a function's versions.
	Bundle(ctx context.Context, name string, version *Version) ([]byte, error)
	// Change changes one function's record, all or nothing, and drops the bundles that it no longer names.
	Change(ctx context.Context, name string, change Change) (*Record, error)
	// Remove drops a function's record and bundles. It does not fail if there are none.
	Remove(ctx context.Context, name string) error

	// Routing returns the table of hosts, or nil, and says where it is kept.
	Routing(ctx context.Context) (table []byte, place string, err error)
	SaveRouting(ctx context.Context, table []byte) error

	// Revoked returns the variables that deleted functions of a name had been granted, and says where that is kept.
	Revoked(ctx context.Context, name string) (variables []string, place string, err error)
	Revoke(ctx context.Context, name string, variables []string) error

	// ClaimTick is true for only the first caller with a time of a function's cron line, and for no earlier time.
	ClaimTick(ctx context.Context, name, line string, at time.Time) (bool, error)

	Close()
}

// Stamps change whenever what they stand for does.
type Stamps struct {
	Functions map[string]string // by name
	Routing   string
}

// Entry is a function's record, or else why that cannot be read.
type Entry struct {
	Record *Record
	Err    error
}

// Change is a change to a record.
type Change struct {
	// Edit gets the record as it is stored, or an empty one. Nobody else changes it meanwhile.
	Edit func(*Record) error
	// Bundle is that of the version which Edit adds, if it adds one.
	Bundle []byte
	// Approve, if set, waits for work that goes on beside the writing. If it fails, nothing is changed.
	Approve func() error
}

// apply returns the record that a change makes of a stored one.
func (c Change) apply(stored Entry) (*Record, error) {
	mends := c.Bundle != nil && errors.Is(stored.Err, ErrDamaged)
	if stored.Err != nil && !mends {
		return nil, stored.Err
	}
	r := stored.Record
	if r == nil {
		r = &Record{}
	}
	if err := c.Edit(r); err != nil {
		return nil, err
	}
	r.revise()
	return r, nil
}

func (c Change) approve() error {
	if c.Approve == nil {
		return nil
	}
	return c.Approve()
}
