package rpc

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

func (s settings) changes() (sandbox.Changes, error) {
	ranges, rangesErr := parseRanges(s.AllowPrivateNet)
	err := cmp.Or(
		checkPositive("memory", s.MemoryBytes),
		checkPositive("shmSize", s.ShmBytes),
		checkPositive("cpus", s.CPUs),
		checkPositive("pids", s.Pids),
		rangesErr,
	)
	if err != nil {
		return sandbox.Changes{}, err
	}
	changes := sandbox.Changes{
		Memory:          units.Bytes(orZero(s.MemoryBytes)),
		ShmSize:         units.Bytes(orZero(s.ShmBytes)),
		CPUs:            orZero(s.CPUs),
		Pids:            orZero(s.Pids),
		Network:         s.Network,
		AllowPrivateNet: ranges,
		Env:             s.AddEnv,
		Labels:          s.Labels,
		IdleTimeout:     optionalDuration(s.IdleTimeoutMs),
		MaxLifetime:     optionalDuration(s.MaxLifetimeMs),
	}
	err = s.addReach(&changes)
	return changes, err
}

func (p createParams) spec(name string, isNew bool) (sandbox.Spec, error) {
	asked, err := p.changes()
	if err != nil {
		return sandbox.Spec{}, err
	}
	if err := checkPositive("disk", p.DiskBytes); err != nil {
		return sandbox.Spec{}, err
	}
	if isNew && p.CapDrop == nil {
		p.CapDrop = []string{"ALL"} // the SDK's dropCapabilities is on by default
	}
	if isNew {
		asked.IdleTimeout = cmp.Or(asked.IdleTimeout, new(p.Defaults.IdleTimeoutMs.Duration()))
		asked.MaxLifetime = cmp.Or(asked.MaxLifetime, new(p.Defaults.MaxLifetimeMs.Duration()))
	}
	return sandbox.Spec{
		Name:            name,
		Image:           p.Image,
		From:            p.From,
		Replace:         p.Replace,
		Memory:          asked.Memory,
		CPUs:            asked.CPUs,
		Pids:            asked.Pids,
		ShmSize:         asked.ShmSize,
		Disk:            units.Bytes(orZero(p.DiskBytes)),
		Network:         asked.Network,
		AllowPrivateNet: asked.AllowPrivateNet,
		AllowHosts:      asked.AllowHosts,
		Secrets:         asked.Secrets,
		Publish:         asked.Publish,
		Env:             p.Env,
		AddEnv:          asked.Env,
		Labels:          asked.Labels,
		CapAdd:          p.CapAdd,
		CapDrop:         p.CapDrop,
		ReadOnly:        p.ReadOnly,
		IdleTimeout:     orZero(asked.IdleTimeout),
		MaxLifetime:     orZero(asked.MaxLifetime),
	}, nil
}

// checkPositive refuses a 0, which a Spec would take for an unset value.
func checkPositive[N int | int64 | float64](what string, value *N) error {
	if value != nil && *value <= 0 {
		return refusef("%s must be above 0; or leave it out", what)
	}
	return nil
}

func orZero[T any](optional *T) (value T) {
	if optional != nil {
		return *optional
	}
	return value
}

func optionalDuration(ms *api.Milliseconds) *time.Duration {
	if ms == nil {
		return nil
	}
	return new(ms.Duration())
}

// parseRanges keeps nil, which is unset, apart from an empty list, which closes every range.
func parseRanges(texts []string) ([]netip.Prefix, error) {
	if texts == nil {
		return nil, nil
	}
	ranges := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		prefix, err := egress.ParsePrefix(text)
		if err != nil {
			return nil, refusef("allowPrivateNet: %v", err)
		}
		ranges[i] = prefix
	}
	return ranges, nil
}
