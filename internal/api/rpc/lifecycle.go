package rpc

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func (c call) create(ctx context.Context, p createParams) (createResult, error) {
	name, unlock, err := c.locateAndLock(ctx, p.address)
	if err != nil {
		return createResult{}, err
	}
	defer unlock()
	_, err = c.service.Inspect(ctx, c.who, api.Named(name), api.NoValues)
	isNew := p.Replace || errors.Is(err, sandbox.ErrNotFound)
	spec, err := p.spec(name, isNew)
	if err != nil {
		return createResult{}, err
	}
	created, err := c.service.Create(ctx, c.who, spec)
	if err != nil {
		return createResult{}, err
	}
	return c.adopt(created, p.Owner)
}

// adopt makes a sandbox the SDK's. Its name is locked.
func (c call) adopt(created api.Created, owner string) (createResult, error) {
	if err := c.claim(created.Name, owner); err != nil {
		return createResult{}, err
	}
	result := createResult{Created: created, Workspace: created.Info.Workspace, Layered: created.Info.Layered}
	return result, c.linkWorkspace(created.Info)
}

// linkWorkspace gives the workspace the path that the SDK's workspaceDir predicts. The link goes with its sandbox.
func (c call) linkWorkspace(info sandbox.Info) error {
	dir := c.folderOf(info.Name)
	link := filepath.Join(dir, "workspace")
	want, err := filepath.Rel(dir, info.Workspace)
	if err != nil {
		return err
	}
	has, _ := os.Readlink(link)
	if has == want {
		return nil
	}
	err = os.Remove(link)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(want, link)
}

func (c call) update(ctx context.Context, p updateParams) (sandbox.Limits, error) {
	changes, err := p.changes()
	if err != nil {
		return sandbox.Limits{}, err
	}
	changes.UnsetEnv = p.UnsetEnv
	changes.UnsetLabels = p.UnsetLabels
	found, err := c.find(ctx, p.target)
	if err != nil {
		return sandbox.Limits{}, err
	}
	updated, err := c.service.Update(ctx, c.who, found, changes)
	return updated.Limits, err
}

func (c call) list(ctx context.Context, _ struct{}) ([]listed, error) {
	infos, err := c.service.List(ctx, c.who, isClaimVariable)
	if err != nil {
		return nil, err
	}
	all := make([]listed, len(infos))
	for i, info := range infos {
		owner, err := c.ownerOf(info)
		if err != nil {
			return nil, err
		}
		all[i] = listed{Info: info, Owner: owner}
	}
	return all, nil
}

func (c call) stop(ctx context.Context, p stopParams) error {
	found, err := c.find(ctx, p.target)
	if err != nil {
		return err
	}
	return c.service.StopWithin(ctx, c.who, found, p.GraceMs.Duration())
}

func (c call) stopIfIdle(ctx context.Context, p stopIfIdleParams) (bool, error) {
	found, err := c.find(ctx, p.target)
	if err != nil {
		return false, err
	}
	return c.service.StopIfIdle(ctx, c.who, found, p.IdleMs.Duration())
}

func (c call) retire(ctx context.Context, t target) (bool, error) {
	found, err := c.find(ctx, t)
	if err != nil {
		return false, err
	}
	return c.service.RetireIfIdle(ctx, c.who, found)
}

func (c call) remove(ctx context.Context, t target) error {
	name, unlock, err := c.locateAndLock(ctx, t.address)
	if err != nil {
		return err
	}
	defer unlock()
	return c.service.Remove(ctx, c.who, api.Target{Name: name, ID: t.ID})
}
