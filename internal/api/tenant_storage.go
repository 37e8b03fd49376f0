package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// tenantImages starts the name of each image that a tenant pulled. No registry can have that host.
const tenantImages = "tenants.invalid/"

func pulledBy(tenant string, image sandbox.ImageInfo) bool {
	return slices.Contains(image.Refs, tenantImages+tenant+"@"+image.Digest)
}

func isOperators(ref string) bool { return !strings.HasPrefix(ref, tenantImages) }

// ReserveDisk sets aside room for files that the caller keeps for a tenant, until it calls release.
func (s *Service) ReserveDisk(ctx context.Context, who Principal, bytes int64) (release func(), err error) {
	if who.tenant == nil {
		return nil, errNoTenant
	}
	if err := s.checkHostRoom(units.Size{}, units.Bytes(bytes)); err != nil {
		return nil, err
	}
	// Even an empty file is refused to a tenant that is over its ceiling.
	settle, err := s.reserve(ctx, who, "files "+rand.Text(), holding{tenant: who.tenant.name, disk: max(1, bytes)})
	if err != nil {
		return nil, err
	}
	return func() { settle(false) }, nil
}

// SnapshotAsTenant saves the files of a tenant's sandbox, as a snapshot of the tenant's own.
func (s *Service) SnapshotAsTenant(ctx context.Context, who Principal, target Target, name string) error {
	if who.tenant == nil {
		return errNoTenant
	}
	use, err := s.DiskUse(ctx, who, target)
	if err != nil {
		return err
	}
	return s.on(ctx, who, target, func(sb *sandbox.Sandbox) error {
		// With no cap this is 0, since what the sandbox has written is not known.
		atMost := min(sb.Info().Limits.DiskBytes, cmp.Or(use.UsedBytes, use.TotalBytes))
		release, err := s.ReserveDisk(ctx, who, atMost)
		if err != nil {
			return err
		}
		defer release()
		defer s.ledger.doubt()
		_, err = sb.Snapshot(ctx, name, sandbox.SnapshotOptions{Labels: who.tenant.marked(nil)})
		return err
	})
}

// RemoveSnapshotAsTenant deletes a snapshot of the tenant's own.
func (s *Service) RemoveSnapshotAsTenant(ctx context.Context, who Principal, name string) error {
	if who.tenant == nil {
		return errNoTenant
	}
	if err := s.checkOwnSnapshot(ctx, who, name); err != nil {
		return err
	}
	defer s.ledger.doubt()
	return s.manager.RemoveSnapshot(ctx, name)
}

func (s *Service) checkOwnSnapshot(ctx context.Context, who Principal, name string) error {
	info, err := s.manager.GetSnapshot(ctx, name)
	if errors.Is(err, sandbox.ErrNoSnapshot) || err == nil && !who.sees(info.Labels) {
		return Errorf(sandbox.ErrNoSnapshot, "snapshot %.80q was not found", name)
	}
	return err
}

// Credentials are for a registry.
type Credentials struct{ Username, Password string }

// PullAsTenant fetches an image with a tenant's own credentials, from where its sandboxes could. It returns the
// image's digest, which the tenant may then be Granted. The image counts towards the tenant's disk.
func (s *Service) PullAsTenant(ctx context.Context, who Principal, ref string, login Credentials) (string, error) {
	if who.tenant == nil {
		return "", errNoTenant
	}
	network := who.tenant.ceilings.Network
	guard := sandbox.PullGuard{
		Username: login.Username, Password: login.Password,
		AllowHosts: network.AllowHosts, AllowPrivate: network.AllowPrivateNet,
	}
	images, err := s.manager.Images(ctx)
	if err != nil {
		return "", err
	}
	for _, image := range images {
		if pulledBy(who.tenant.name, image) {
			guard.Proven = append(guard.Proven, image.Digest)
		}
	}
	guard.MaxBytes, err = s.roomForImage(ctx, who)
	if err != nil {
		return "", err
	}
	defer s.ledger.doubt()
	image, err := s.manager.PullGuarded(ctx, ref, tenantImages+who.tenant.name, guard)
	return image.Digest, err
}

// roomForImage is half of what the host has left, since an image is kept both packed and unpacked for a while.
func (s *Service) roomForImage(ctx context.Context, who Principal) (int64, error) {
	host, err := s.measureHost()
	if err != nil {
		return 0, err
	}
	room := host.FreeDiskBytes / 2
	if ceiling := who.tenant.ceilings.Own.Disk; !ceiling.IsZero() {
		var held Holdings
		held, err = s.Holdings(ctx, who)
		room = min(room, ceiling.Bytes()-held.DiskBytes)
	}
	return max(1, room), err
}

// PruneTenantImages removes the images that only tenants pulled, and that nothing uses.
// One that a tenant has just pulled is among them, so call it while none is about to be used.
func (s *Service) PruneTenantImages(ctx context.Context, who Principal) error {
	if err := who.mayManage(); err != nil {
		return err
	}
	images, err := s.manager.Images(ctx)
	errs := []error{err}
	for _, image := range images {
		if len(image.Refs) == 0 || slices.ContainsFunc(image.Refs, isOperators) {
			continue
		}
		if err := s.manager.RemoveImage(ctx, image.Digest); !errors.Is(err, sandbox.ErrImageInUse) {
			errs = append(errs, err)
			s.ledger.doubt()
		}
	}
	return errors.Join(errs...)
}

// storedByTenants sums each tenant's snapshots, and the images that it pulled and uses.
// An image that waits to be pruned counts too, or builds that fail could fill the disk with such images.
func (s *Service) storedByTenants(ctx context.Context) (map[string]int64, error) {
	groups, err := s.manager.StoredByLabel(ctx, TenantLabel)
	if err != nil {
		return nil, err
	}
	images, err := s.manager.Images(ctx)
	bytes := map[string]int64{}
	isUsed := map[string]bool{}
	for tenant, stored := range groups {
		maps.Copy(isUsed, stored.Images)
		bytes[tenant] = stored.SnapshotBytes
		for _, image := range images {
			if stored.Images[image.Digest] && pulledBy(tenant, image) {
				bytes[tenant] += image.SizeBytes
			}
		}
	}
	for _, image := range images {
		if isUsed[image.Digest] || slices.ContainsFunc(image.Refs, isOperators) {
			continue
		}
		for _, ref := range image.Refs {
			tenant, _, _ := strings.Cut(strings.TrimPrefix(ref, tenantImages), "@")
			bytes[tenant] += image.SizeBytes
		}
	}
	return bytes, err
}
