package api

import (
	"context"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Snapshot saves a sandbox's files under a name.
func (s *Service) Snapshot(
	ctx context.Context, who Principal, target Target, name string, options sandbox.SnapshotOptions,
) (info sandbox.SnapshotInfo, err error) {
	err = s.manage(ctx, who, target, func(sb *sandbox.Sandbox) (err error) {
		info, err = sb.Snapshot(ctx, name, options)
		return err
	})
	return info, err
}

// Snapshots lists the snapshots, newest first.
func (s *Service) Snapshots(ctx context.Context, who Principal) ([]sandbox.SnapshotInfo, error) {
	if err := who.mayManage(); err != nil {
		return nil, err
	}
	return s.manager.Snapshots(ctx)
}

// GetSnapshot describes one snapshot.
func (s *Service) GetSnapshot(ctx context.Context, who Principal, name string) (sandbox.SnapshotInfo, error) {
	if err := who.mayManage(); err != nil {
		return sandbox.SnapshotInfo{}, err
	}
	return s.manager.GetSnapshot(ctx, name)
}

// RemoveSnapshot deletes a snapshot. What was made from it keeps its files.
func (s *Service) RemoveSnapshot(ctx context.Context, who Principal, name string) error {
	if err := who.mayManage(); err != nil {
		return err
	}
	return s.manager.RemoveSnapshot(ctx, name)
}

// Fork makes a sandbox with the files of another, and its settings except where spec says otherwise.
func (s *Service) Fork(ctx context.Context, who Principal, target Target, spec sandbox.Spec) (made Created, err error) {
	err = s.manage(ctx, who, target, func(sb *sandbox.Sandbox) error {
		fork, err := sb.Fork(ctx, spec)
		if err == nil {
			made = describeCreated(fork)
		}
		return err
	})
	return made, err
}

// Restore puts a sandbox's files back to a snapshot. It keeps its settings, and gets a new build.
func (s *Service) Restore(ctx context.Context, who Principal, target Target, name string) (made Created, err error) {
	err = s.manage(ctx, who, target, func(sb *sandbox.Sandbox) error {
		restored, err := sb.Restore(ctx, name)
		if err == nil {
			made = describeCreated(restored)
		}
		return err
	})
	return made, err
}

// Checkpoint saves a sandbox's files for RollBack, until the caller closes it.
// It counts towards no ceiling, so it is not for a tenant, nor for a guest whose disk has a limit.
func (s *Service) Checkpoint(ctx context.Context, who Principal, target Target) (saved *sandbox.Checkpoint, err error) {
	if who.tenant != nil {
		return nil, who.mayManage()
	}
	err = s.on(ctx, who, target, func(sb *sandbox.Sandbox) (err error) {
		if err := who.mayStoreOutside(sb); err != nil {
			return err
		}
		saved, err = sb.Checkpoint(ctx)
		return err
	})
	return saved, err
}

// RollBack is Restore for a checkpoint.
func (s *Service) RollBack(ctx context.Context, who Principal, target Target, to *sandbox.Checkpoint) error {
	return s.on(ctx, who, target, func(sb *sandbox.Sandbox) error {
		if err := who.mayStoreOutside(sb); err != nil { // it may have been given a limit since
			return err
		}
		_, err := sb.RollBack(ctx, to)
		return err
	})
}

// mayStoreOutside is for a checkpoint, whose files a sandbox's limit on disk does not count.
func (p Principal) mayStoreOutside(sb *sandbox.Sandbox) error {
	if !p.isOperator && sb.Info().Limits.DiskBytes > 0 {
		return Errorf(sandbox.ErrInvalid, "only the operator may save or restore a sandbox that has a limit on disk")
	}
	return nil
}
