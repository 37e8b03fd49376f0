package sandbox

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/accounts"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

// Account is a user of a sandbox. The sandbox chooses its texts, so they are untrusted.
type Account struct {
	Name     string // empty if /etc/passwd lacks the id
	UID, GID int
	Groups   []int // with GID, in order
	Home     string
	Shell    string
}

// LookUpUser returns who a command with this Command.User runs as.
func (s *Sandbox) LookUpUser(ctx context.Context, user string) (Account, error) {
	user = cmp.Or(user, s.imageUser())
	var account accounts.Account
	err := s.onFiles(ctx, "/", reading, func(root confined.Root, _ string) (err error) {
		account, err = accounts.LookUp(root, user)
		return err
	})
	return Account(account), err
}

func (s *Sandbox) imageUser() string { return "" }

// commandUser returns a command's ids and its home. Most commands are root's, which has no ids and takes no look.
func (s *Sandbox) commandUser(ctx context.Context, user string) (ids *agentproto.User, home string, err error) {
	if user == "" && s.imageUser() == "" {
		return nil, "/root", nil
	}
	account, err := s.LookUpUser(ctx, user)
	if err != nil {
		return nil, "", err
	}
	if !s.build.AgentHas(agentproto.FeatureUsers) {
		return nil, "", s.build.AgentTooOld("run a command as another user")
	}
	return &agentproto.User{UID: account.UID, GID: account.GID, Groups: account.Groups}, account.Home, nil
}

// normalizeCapabilities gives each list one spelling. What is unset stays unset.
func normalizeCapabilities(spec *Spec) error {
	spec.CapAdd = capabilityNames(spec.CapAdd)
	spec.CapDrop = capabilityNames(spec.CapDrop)
	asksForNone := spec.CapAdd != nil && len(spec.CapAdd) == 0
	if asksForNone && spec.CapDrop == nil {
		spec.CapDrop = []string{records.AllCapabilities}
	}
	if spec.CapDrop != nil && spec.CapAdd == nil {
		spec.CapAdd = []string{} // or what was added before would undo the drop
	}
	return records.CheckCapabilities(spec.CapAdd, spec.CapDrop)
}

func capabilityNames(written []string) []string {
	names := slices.Clone(written)
	for i, name := range names {
		names[i] = strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(name)), "CAP_")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// samePrivileges compares what two settings' lists come to, with their mounts aside.
func samePrivileges(a, b records.Settings) bool {
	a.Mounts = b.Mounts
	return slices.Equal(a.Capabilities(), b.Capabilities()) && a.NoNewPrivileges() == b.NoNewPrivileges()
}
