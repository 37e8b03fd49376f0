package rpc

import (
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func (c call) snapshot(ctx context.Context, p snapshotParams) (sandbox.SnapshotInfo, error) {
	found, err := c.find(ctx, p.target)
	if err != nil {
		return sandbox.SnapshotInfo{}, err
	}
	options := sandbox.SnapshotOptions{Labels: p.Labels, Replace: p.Replace}
	return c.service.Snapshot(ctx, c.who, found, p.Snapshot, options)
}

func (c call) snapshots(ctx context.Context, _ struct{}) ([]sandbox.SnapshotInfo, error) {
	return c.service.Snapshots(ctx, c.who)
}

func (c call) removeSnapshot(ctx context.Context, p removeSnapshotParams) error {
	return c.service.RemoveSnapshot(ctx, c.who, p.Snapshot)
}

func (c call) fork(ctx context.Context, p forkParams) (createResult, error) {
	parent, err := c.find(ctx, p.Parent)
	if err != nil {
		return createResult{}, err
	}
	name, unlock, err := c.locateAndLock(ctx, p.address)
	if err != nil {
		return createResult{}, err
	}
	defer unlock()
	const isNew = false // it has its parent's settings in place of the SDK's defaults
	spec, err := p.spec(name, isNew)
	if err != nil {
		return createResult{}, err
	}
	created, err := c.service.Fork(ctx, c.who, parent, spec)
	if err != nil {
		return createResult{}, err
	}
	return c.adopt(created, p.Owner)
}

func (c call) restore(ctx context.Context, p restoreParams) (createResult, error) {
	name, unlock, err := c.locateAndLock(ctx, p.address)
	if err != nil {
		return createResult{}, err
	}
	defer unlock()
	created, err := c.service.Restore(ctx, c.who, api.Target{Name: name, ID: p.ID}, p.Snapshot)
	if err != nil {
		return createResult{}, err
	}
	return c.adopt(created, p.Owner)
}

// exists is for a workspace that lies on a snapshot, where the SDK cannot look for itself.
func (c call) exists(ctx context.Context, p readFileParams) (bool, error) {
	found, err := c.find(ctx, p.target)
	if err != nil {
		return false, err
	}
	file, err := c.service.OpenFile(ctx, c.who, found, p.Path)
	switch {
	case err == nil:
		return true, file.Close()
	case errors.Is(err, syscall.EISDIR), errors.Is(err, sandbox.ErrInvalid): // it is no regular file
		return true, nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ELOOP):
		return false, nil
	}
	return false, err
}
