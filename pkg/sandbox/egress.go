package sandbox

import (
	"cmp"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

// AnyHost, in AllowHosts, lifts the allowlist.
const AnyHost = egress.AnyHost

// Secret is a value that a sandbox may send to some hosts, but never holds. Commands find a placeholder in the
// variable of that name. The value takes its place in the headers of HTTPS requests to those hosts.
type Secret struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"` // empty in an Info
	// Hosts are names, *.domain or addresses, each with an optional :port. Binding one does not allow it.
	Hosts []string `json:"hosts"`
}

// String keeps the value out of logs.
func (s Secret) String() string { return s.Name + "=" + strings.Join(s.Hosts, ",") }

// GoString does so for %#v.
func (s Secret) GoString() string { return s.String() }

// reach is the part of a Spec or of Changes about ports and egress, checked and in its stored form.
// A nil list is unset.
type reach struct {
	setsHosts  bool
	allowHosts []string
	denyNet    []netip.Prefix
	secrets    []records.Secret
	trust      records.Trust // for a sandbox that has none yet
	publish    []records.Port
}

func newReach(allowHosts []string, denyNet []netip.Prefix, secrets []Secret, publish []Port) (r reach, err error) {
	list, err := egress.ParseAllowlist(allowHosts)
	if err != nil {
		return r, errorOf(ErrInvalid, "%w", err)
	}
	r.setsHosts = allowHosts != nil
	r.allowHosts = list.Strings()
	if denyNet != nil {
		r.denyNet = sortRanges(denyNet)
	}
	if publish != nil {
		r.publish = append([]records.Port{}, storedPorts(publish)...)
	}
	r.secrets, err = storedSecrets(secrets)
	if err != nil {
		return r, err
	}
	if len(r.secrets) > 0 {
		r.trust, err = newTrust()
	}
	asked := records.Settings{DenyNet: r.denyNet, Secrets: r.secrets}
	return r, cmp.Or(err, asked.CheckEgress(), records.CheckPorts(r.publish))
}

// storedSecrets sorts them by name, and gives each a new placeholder.
func storedSecrets(secrets []Secret) ([]records.Secret, error) {
	if secrets == nil {
		return nil, nil
	}
	stored := []records.Secret{}
	for _, asked := range secrets {
		isSame := func(other records.Secret) bool { return other.Name == asked.Name }
		switch {
		case asked.Name == "" || strings.ContainsAny(asked.Name, "=\x00") || len(asked.Hosts) == 0:
			return nil, errorOf(ErrInvalid, "a secret needs the name of a variable, and at least one host")
		case slices.ContainsFunc(stored, isSame):
			return nil, errorOf(ErrInvalid, "the secret %.80q is given twice; list all its hosts at once", asked.Name)
		}
		secret, err := egress.NewSecret(asked.Name, asked.Value, asked.Hosts...)
		if err != nil {
			return nil, errorOf(ErrInvalid, "%w", err)
		}
		if err := checkStoredEnv([]string{asked.Name + "=" + secret.Value()}); err != nil {
			return nil, err
		}
		hosts := slices.Compact(slices.Sorted(slices.Values(secret.Hosts().Strings())))
		stored = append(stored,
			records.Secret{Name: secret.Name, Value: secret.Value(), Placeholder: secret.Placeholder, Hosts: hosts})
	}
	slices.SortFunc(stored, func(a, b records.Secret) int { return strings.Compare(a.Name, b.Name) })
	return stored, nil
}

// newTrust notes which authorities this process is told to trust, since the one that wakes the sandbox may not be.
func newTrust() (trust records.Trust, err error) {
	for _, root := range append(filepath.SplitList(os.Getenv("SSL_CERT_DIR")), os.Getenv("SSL_CERT_FILE")) {
		if absolute, err := filepath.Abs(root); err == nil && root != "" {
			trust.Roots = append(trust.Roots, absolute)
		}
	}
	trust.Certificate, trust.Key, err = egress.NewAuthority()
	return trust, err
}

// layOver replaces what is set. Running processes hold the placeholders and trust the authority, so those stay.
func (r reach) layOver(s records.Settings) records.Settings {
	if r.setsHosts {
		s.AllowHosts = r.allowHosts
	}
	if r.denyNet != nil {
		s.DenyNet = nilIfEmpty(r.denyNet)
	}
	if r.publish != nil {
		s.Publish = nilIfEmpty(r.publish)
	}
	if r.secrets != nil {
		s.Secrets = keepingPlaceholders(r.secrets, s.Secrets)
	}
	if len(r.secrets) > 0 {
		s.Trust.Certificate = cmp.Or(s.Trust.Certificate, r.trust.Certificate)
		s.Trust.Key = cmp.Or(s.Trust.Key, r.trust.Key)
		if r.trust.Roots != nil {
			s.Trust.Roots = r.trust.Roots
		}
	}
	// A variable of a secret's name most likely holds the secret.
	for _, secret := range s.Secrets {
		s.Env = withoutVariables(s.Env, []string{secret.Name})
	}
	return s
}

// keepClosed gives a sandbox that replaces another that one's allowlist and denied ranges, unless others are asked.
func keepClosed(s, replaced records.Settings, asked reach) records.Settings {
	s.AllowHosts = replaced.AllowHosts
	s.DenyNet = replaced.DenyNet
	return asked.layOver(s)
}

func nilIfEmpty[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}

func keepingPlaceholders(wanted, before []records.Secret) (secrets []records.Secret) {
	for _, secret := range wanted {
		if i := slices.IndexFunc(before, func(old records.Secret) bool { return old.Name == secret.Name }); i >= 0 {
			secret.Placeholder = before[i].Placeholder
		}
		secrets = append(secrets, secret)
	}
	return secrets
}

// reachDifferences is differences for ports and egress.
func reachDifferences(before, after records.Settings) (changes []string) {
	note := func(same bool, what string) {
		if !same {
			changes = append(changes, what)
		}
	}
	note(reflect.DeepEqual(before.AllowHosts, after.AllowHosts), "other allowed hosts") // nil is not an empty list
	note(slices.Equal(before.DenyNet, after.DenyNet), "other denied ranges")
	note(reflect.DeepEqual(before.Secrets, after.Secrets), "other secrets")
	note(slices.Equal(before.Publish, after.Publish), "other ports")
	return changes
}

// placeholders returns the variables that stand for the secrets.
func placeholders(s records.Settings) (env []string) {
	for _, secret := range s.Secrets {
		env = append(env, secret.Name+"="+secret.Placeholder)
	}
	return env
}

func publicSecrets(stored []records.Secret) (secrets []Secret) {
	for _, secret := range stored {
		secrets = append(secrets, Secret{Name: secret.Name, Hosts: slices.Clone(secret.Hosts)})
	}
	return secrets
}

// policy returns what the sandbox may reach at this moment.
func (s *Sandbox) policy() egress.Policy {
	policy, err := s.build.Refreshed().Record.Settings.Policy()
	if err != nil {
		return egress.Policy{Allow: egress.Allowlist{}}
	}
	return policy
}
