package sandbox

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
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
func (s *Sandbox) LookUpUser(ctx context.Context, user string) (account Account, err error) {
	err = s.onFiles(ctx, "/", reading, func(root confined.Root, _ string) (err error) {
		account, err = s.account(root, user)
		return err
	})
	return account, err
}

// AsUser returns a handle whose file calls give new files and folders to a user, written as in Command.User.
// They still have root's rights, and a file that they replace keeps its owner.
func (s *Sandbox) AsUser(user string) *Sandbox {
	other := *s
	other.fileUser = user
	return &other
}

// fileMaker returns who is to own new files.
func (s *Sandbox) fileMaker(root confined.Root) (confined.Owner, error) {
	if s.fileUser == "" && s.imageUser() == "" {
		return confined.Owner{}, nil
	}
	owner, err := s.owner(root, s.fileUser)
	if err != nil && s.fileUser == "" {
		return confined.Owner{}, nil // so that a broken /etc/passwd can be mended
	}
	return owner, err
}

// owner is account for a caller that needs only the two ids.
func (s *Sandbox) owner(root confined.Root, user string) (confined.Owner, error) {
	if owner, ok := accounts.NumericOwner(user); ok && userns.HasManyIDs() {
		return owner, nil
	}
	account, err := s.account(root, user)
	return confined.Owner{UID: account.UID, GID: account.GID}, err
}

// account looks up a user, or else the image's. In a sandbox with one id, root has the
// image's files, so it stands in for the image's user. No other can be asked for.
func (s *Sandbox) account(root confined.Root, user string) (Account, error) {
	account, err := accounts.LookUp(root, cmp.Or(user, s.imageUser()))
	if err != nil || userns.HasManyIDs() {
		return Account(account), err
	}
	if user != "" && (account.UID != 0 || account.GID != 0) {
		return Account{}, errorOf(ErrUnsupported, "the sandbox has no user but root, since %w", userns.WhyOneID())
	}
	return Account{Name: "root", Home: account.Home, Shell: account.Shell}, nil
}

func (s *Sandbox) imageUser() string { return s.build.Record.Settings.Image.User }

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
