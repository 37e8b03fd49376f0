package sandbox

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// Changes are what Update does to a sandbox. An unset field keeps what the sandbox has.
type Changes struct {
	// Memory cannot go beneath what is in use. A /dev/shm with no size of its own follows it,
	// and so does the /tmp of a read-only sandbox.
	Memory units.Size
	CPUs   float64
	// Pids may go beneath the number that run. Those run on, and no new one starts until there is room.
	Pids    int
	ShmSize units.Size

	Network Network
	// AllowPrivateNet replaces the private ranges that NetworkBridge may reach. An empty list closes them all.
	AllowPrivateNet []netip.Prefix
	// These are as in Spec, and each replaces the whole of its list. Connections that are no longer allowed are cut.
	AllowHosts []string
	DenyNet    []netip.Prefix
	Secrets    []Secret
	Publish    []Port

	// Env sets variables, as KEY=VALUE, and UnsetEnv takes some away by name.
	// The others stay. Processes that already run keep the variables that they have.
	Env      []string
	UnsetEnv []string

	// Labels sets labels, and UnsetLabels takes some away by key. The others stay.
	Labels      map[string]string
	UnsetLabels []string

	// IdleTimeout and MaxLifetime are as in Spec, and a zero lifts them.
	// MaxLifetime counts from when the sandbox was built, so it must be above the sandbox's age.
	IdleTimeout *time.Duration
	MaxLifetime *time.Duration
}

// Update changes the sandbox's settings, up or down, and ends none of its processes. The limits are read
// back from the kernel. A sandbox that does not run stays so, and has the new settings when it next starts.
// Every handle of the build sees them. If Update fails, the settings are as they were. If its process is
// killed, the next call finishes or undoes it.
func (s *Sandbox) Update(ctx context.Context, changes Changes) error {
	changes, err := changes.normalize()
	if err != nil {
		return err
	}
	asked, err := newReach(changes.AllowHosts, changes.DenyNet, changes.Secrets, changes.Publish)
	if err != nil {
		return err
	}
	held, err := s.build.Lock(ctx)
	if err != nil {
		return err
	}
	defer held.Release()
	if err := s.build.FinishUpdate(ctx, held); err != nil {
		return err
	}
	before := s.build.Refreshed()
	after := before.WithSettings(asked.layOver(changes.layOver(before.Record.Settings)))
	if err := build.CheckUpdate(before, after); err != nil {
		return err
	}
	return build.Classify(build.RunUpdate(ctx, held, before, after))
}

// normalize checks the changes by the rules of a Spec, and gives each one spelling.
func (c Changes) normalize() (Changes, error) {
	spec := Spec{
		Memory: c.Memory, CPUs: c.CPUs, Pids: c.Pids, ShmSize: c.ShmSize,
		Network: c.Network, AllowPrivateNet: c.AllowPrivateNet, Env: c.Env,
	}
	if c.IdleTimeout != nil {
		spec.IdleTimeout = *c.IdleTimeout
	}
	if c.MaxLifetime != nil {
		spec.MaxLifetime = *c.MaxLifetime
	}
	spec, err := normalize(spec)
	if err != nil {
		return c, err
	}
	c.Memory = spec.Memory
	c.CPUs = spec.CPUs
	c.ShmSize = spec.ShmSize
	c.AllowPrivateNet = spec.AllowPrivateNet
	c.Env = spec.Env
	for _, name := range c.UnsetEnv {
		if name == "" || strings.Contains(name, "=") {
			return c, errorOf(ErrInvalid, "cannot unset %.80q; give only the variable's name", variableName(name))
		}
	}
	if kept := withoutVariables(c.Env, c.UnsetEnv); len(kept) != len(c.Env) {
		return c, errorOf(ErrInvalid, "a variable is both set and unset; choose one")
	}
	return c, c.checkLabels()
}

func (c Changes) layOver(s records.Settings) records.Settings {
	s.MemoryBytes = cmp.Or(c.Memory.Bytes(), s.MemoryBytes)
	s.CPUs = cmp.Or(c.CPUs, s.CPUs)
	s.Pids = cmp.Or(c.Pids, s.Pids)
	s.ShmBytes = cmp.Or(c.ShmSize.Bytes(), s.ShmBytes)
	s.Network = cmp.Or(string(c.Network), s.Network)
	if c.AllowPrivateNet != nil {
		s.AllowPrivateNet = c.AllowPrivateNet
	}
	s.Env = withoutVariables(mergeEnv(s.Env, c.Env), c.UnsetEnv)
	s.Labels = mergeLabels(s.Labels, c.Labels, c.UnsetLabels...)
	if c.IdleTimeout != nil {
		s.IdleTimeout = *c.IdleTimeout
	}
	if c.MaxLifetime != nil {
		s.MaxLifetime = *c.MaxLifetime
	}
	return s
}

func variableName(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	return name
}

func withoutVariables(env, names []string) []string {
	unwanted := map[string]bool{}
	for _, name := range names {
		unwanted[name] = true
	}
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool { return unwanted[variableName(variable)] })
}
