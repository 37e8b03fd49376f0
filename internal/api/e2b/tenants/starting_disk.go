package tenants

import (
	"context"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/storage/disk"
	"github.com/nativesandbox/nativesandbox/internal/storage/headroom"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// StartingDisk is a new tenant's ceiling on disk: half of what is free in dir, so that it cannot fill that for all.
// Under a ceiling no sandbox starts without a cap, so it tries one, and fails on a host that has none to give.
// The caller holds the roll's lock.
func StartingDisk(ctx context.Context, dir string) (units.Size, error) {
	trial := filepath.Join(dir, "trial.ext4")
	_ = os.Remove(trial) // a killed call may have left it
	defer os.Remove(trial)
	if err := disk.Format(ctx, trial, disk.MinBytes, 0, 0); err != nil {
		return units.Size{}, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return units.Size{}, err
	}
	defer folder.Close()
	bytes, _, err := headroom.Of(int(folder.Fd()))
	half := max(disk.MinBytes, (bytes.Free-bytes.Reserve)/2)
	return units.MiB(half >> 20), err
}
