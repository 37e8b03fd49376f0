package records

import (
	"net/netip"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
)

const maxSecrets = 32

// Secret is the stored form of an egress.Secret.
type Secret struct {
	Name        string   `json:"name"`
	Value       string   `json:"value"`
	Placeholder string   `json:"placeholder"`
	Hosts       []string `json:"hosts"`
}

// Trust is what it takes to stand between a sandbox and the hosts that its secrets are bound to.
type Trust struct {
	// Certificate and Key, in PEM, are those of the sandbox's own authority.
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
	// Roots are host files and folders of authorities that vouch for those hosts, besides the system's.
	Roots []string `json:"roots,omitempty"`
}

// Policy returns what the sandbox may reach.
func (s Settings) Policy() (policy egress.Policy, err error) {
	policy = egress.Policy{Deny: s.DenyNet, AllowPrivate: s.AllowPrivateNet}
	policy.Allow, err = egress.ParseAllowlist(s.AllowHosts)
	if err != nil {
		return policy, err
	}
	for _, stored := range s.Secrets {
		secret, err := egress.NewSecret(stored.Name, stored.Value, stored.Hosts...)
		if err != nil {
			return policy, err
		}
		secret.Placeholder = stored.Placeholder
		policy.Secrets = append(policy.Secrets, secret)
	}
	if s.Network != NetworkBridge {
		policy.Allow = egress.Allowlist{}
	}
	return policy, nil
}

// OnlyEgress returns the settings that make up the Policy, and the Trust.
func (s Settings) OnlyEgress() Settings {
	return Settings{
		Network: s.Network, AllowPrivateNet: s.AllowPrivateNet, AllowHosts: s.AllowHosts, DenyNet: s.DenyNet,
		Secrets: s.Secrets, Trust: s.Trust,
	}
}

// RelaysEgress reports whether some of what the sandbox sends must go through a relay.
func (s Settings) RelaysEgress() bool {
	return s.Network == NetworkBridge && (s.AllowHosts != nil || len(s.Secrets) > 0)
}

// NeedsRelay reports whether a relay runs beside the sandbox.
func (s Settings) NeedsRelay() bool { return s.RelaysEgress() || len(s.Publish) > 0 }

// WithoutPortsOrSecrets is for a copy of a sandbox, which must not pass for it.
func (s Settings) WithoutPortsOrSecrets() Settings {
	s.Publish = nil
	s.Secrets = nil
	s.Trust = Trust{}
	return s
}

// CheckEgress refuses a policy that is malformed or too long. It never quotes a secret's value.
func (s Settings) CheckEgress() error {
	if len(s.Secrets) > maxSecrets {
		return errkind.Errorf(errkind.ErrInvalid, "%d secrets are over the limit of %d", len(s.Secrets), maxSecrets)
	}
	if err := checkDenied(s.DenyNet); err != nil {
		return err
	}
	if _, err := s.Policy(); err != nil {
		return errkind.Errorf(errkind.ErrInvalid, "%w", err)
	}
	return nil
}

func checkDenied(ranges []netip.Prefix) error {
	const most = 16 * egress.MaxTargets // taking one address out of a range leaves many ranges
	if len(ranges) > most {
		return errkind.Errorf(errkind.ErrInvalid, "%d denied ranges are over the limit of %d", len(ranges), most)
	}
	for _, prefix := range ranges {
		if !prefix.IsValid() {
			return errkind.Errorf(errkind.ErrInvalid, "a denied range is not valid; write it like 8.8.8.0/24")
		}
	}
	return nil
}
