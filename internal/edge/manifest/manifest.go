// Package manifest reads a function's manifest, Wrangler's configuration in its place, and the host routing table.
package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

const (
	version       = 2
	maxNameLength = 63
	maxResource   = 1 << 40 // as milliseconds, it still fits a time.Duration

	networkPublic = "public" // every public host, as with no manifest
	anyVariable   = "*"      // every variable that is granted, as with no manifest

	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	upperCase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits    = "0123456789"
)

// Manifest is a function's manifest, with one profile applied.
type Manifest struct {
	Version         int     `json:"manifestVersion"`
	Name            string  `json:"name"`
	Entrypoint      string  `json:"entrypoint"`
	Flavor          string  `json:"flavor"`
	Routes          []Route `json:"routes,omitempty"` // in the order that they are tried
	SelectedProfile string  `json:"selectedProfile,omitempty"`
	Settings

	Assets *Assets  `json:"assets,omitempty"`
	Crons  []string `json:"crons,omitempty"` // when the scheduled handler runs, in UTC
	// Vars are constants of the function's env. A variable that the operator grants replaces one.
	Vars map[string]json.RawMessage `json:"vars,omitempty"`
	// ClientAddressHeader is a header of each request that is set to the client's address.
	ClientAddressHeader string `json:"clientAddressHeader,omitempty"`
	// Redirect is the redirect mode of each request, which a fetch that passes it on takes. Empty means "follow".
	Redirect string `json:"redirect,omitempty"`
	// Unsupported names bindings that throw when they are used, each with its kind.
	Unsupported map[string]string `json:"unsupportedBindings,omitempty"`

	entrypointAt *value
}

// Settings are what a profile can replace. Nil means that a setting is not given.
type Settings struct {
	Network       Network       `json:"network"`
	Env           Env           `json:"env"`
	Resources     Resources     `json:"resources"`
	Auth          Auth          `json:"auth"`
	Observability Observability `json:"observability"`
}

// Network lists all that the function may reach.
type Network struct {
	Mode  string   `json:"mode,omitempty"` // empty for an allowlist
	Allow []string `json:"allow"`
}

// Env names the variables and secrets that the function asks for.
type Env struct {
	Allow      []string `json:"allow"`
	SecretRefs []string `json:"secretRefs"`
}

// Resources replace the operator's limits.
type Resources struct {
	MaxHeapMiB                    *int64 `json:"maxHeapMiB"`
	CPUTimeMs                     *int64 `json:"cpuTimeMs"`
	WallClockTimeoutMs            *int64 `json:"wallClockTimeoutMs"`
	VFSTotalQuotaBytes            *int64 `json:"vfsTotalQuotaBytes"`
	VFSMaxFileBytes               *int64 `json:"vfsMaxFileBytes"`
	EgressMaxRequestsPerExecution *int64 `json:"egressMaxRequestsPerExecution"`
}

// Auth is the function's "auth".
type Auth struct {
	VerifyJWT *bool `json:"verifyJwt"`
}

// Observability is the function's "observability".
type Observability struct {
	LogLevel           *string  `json:"logLevel"`
	TraceSamplePercent *float64 `json:"traceSamplePercent"`
}

// Parse checks a whole manifest and applies a profile, if one is named. Its error is an *Error that names file.
func Parse(file string, data []byte, profile string) (*Manifest, error) {
	root, err := parseDocument(file, data)
	if err != nil {
		return nil, err
	}
	root.version(version) // first, because another version has other keys
	root.only("$schema", "manifestVersion", "name", "entrypoint", "flavor", "routes",
		"network", "env", "resources", "auth", "observability", "profiles",
		"assets", "crons", "vars", "clientAddressHeader", "redirect", "unsupportedBindings")
	scalar[string](root.optional("$schema"), "a string")
	m := &Manifest{Version: version, SelectedProfile: profile}
	m.Name = functionName(root.required("name"))
	m.entrypointAt = root.required("entrypoint")
	m.Entrypoint = m.entrypointAt.fileName()
	m.Flavor = root.required("flavor").oneOf("single", "routed-app")
	m.Routes = readRoutes(root.optional("routes"))
	routed := m.Flavor == "routed-app"
	if routed != (len(m.Routes) > 0) {
		root.optional("flavor").failf(`a "single" function has no routes, and a "routed-app" has at least one`)
	}
	network := root.required("network")
	network.only("mode", "allow")
	if network.required("mode").oneOf("allowlist", networkPublic) == networkPublic {
		m.Network.Mode = networkPublic
		network.optional("allow").failf(`a "public" network has no list`)
	} else {
		network.required("allow")
	}
	m.Assets = readAssets(root.optional("assets"))
	m.Crons = readCrons(root.optional("crons"))
	m.Vars = readVars(root.optional("vars"))
	m.ClientAddressHeader = readHeaderName(root.optional("clientAddressHeader"))
	if redirect := root.optional("redirect"); redirect != nil {
		m.Redirect = redirect.oneOf("follow", "manual")
	}
	m.Unsupported = readTable(root.optional("unsupportedBindings"))
	m.read(root)
	profiles := readProfiles(root.optional("profiles"), m.Settings)
	if root.document.err != nil {
		return nil, root.document.err
	}
	if settings, found := profiles[profile]; found {
		m.Settings = settings
	} else if profile != "" {
		known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(profiles)), ", "), "none")
		return nil, &Error{file, "", fmt.Errorf("manifest profile '%s' was not found; it has %s", profile, known)}
	}
	return m, nil
}

func readProfiles(all *value, base Settings) map[string]Settings {
	profiles := map[string]Settings{}
	for _, profile := range all.members() {
		if !spelled(profile.key, lowerCase, lowerCase+digits+"_-", 32) {
			profile.failKeyf("a profile's name is a lower-case letter and up to 31 more of a-z, 0-9, _ and -")
		}
		profile.only("network", "env", "resources", "auth", "observability")
		profile.optional("network").only("allow")
		settings := base
		settings.read(profile)
		profiles[profile.key] = settings
	}
	return profiles
}

// read replaces each setting that from gives.
func (s *Settings) read(from *value) {
	if allow := from.optional("network").optional("allow"); allow != nil {
		s.Network = Network{Allow: allow.distinct(checkTarget)}
		if len(s.Network.Allow) == 0 {
			allow.failf("list at least one host")
		}
	}

	env := from.optional("env")
	env.only("allow", "secretRefs")
	if names := env.optional("allow").distinct(checkVariable); names != nil {
		s.Env.Allow = names
	}
	if names := env.optional("secretRefs").distinct(checkVariable); names != nil {
		s.Env.SecretRefs = names
	}

	s.Resources.read(from.optional("resources"))

	auth := from.optional("auth")
	auth.only("verifyJwt")
	s.Auth.VerifyJWT = cmp.Or(scalar[bool](auth.optional("verifyJwt"), "true or false"), s.Auth.VerifyJWT)

	observability := from.optional("observability")
	observability.only("logLevel", "traceSamplePercent")
	if level := observability.optional("logLevel"); level != nil {
		s.Observability.LogLevel = new(level.oneOf("trace", "debug", "info", "warn", "error"))
	}
	percent := observability.optional("traceSamplePercent").number(100)
	s.Observability.TraceSamplePercent = cmp.Or(percent, s.Observability.TraceSamplePercent)
}

func (r *Resources) read(from *value) {
	var keys []string
	read := func(field **int64, key string) {
		keys = append(keys, key)
		*field = cmp.Or(from.optional(key).integer(maxResource), *field)
	}
	read(&r.MaxHeapMiB, "maxHeapMiB")
	read(&r.CPUTimeMs, "cpuTimeMs")
	read(&r.WallClockTimeoutMs, "wallClockTimeoutMs")
	read(&r.VFSTotalQuotaBytes, "vfsTotalQuotaBytes")
	read(&r.VFSMaxFileBytes, "vfsMaxFileBytes")
	read(&r.EgressMaxRequestsPerExecution, "egressMaxRequestsPerExecution")
	from.only(keys...)
	if r.MaxHeapMiB != nil {
		if err := (jsproto.Limits{HeapMiB: int(*r.MaxHeapMiB)}).Check(); err != nil {
			from.optional("maxHeapMiB").failf("%w", err)
		}
	}
}

func checkTarget(text string) error {
	target, err := egress.ParseTarget(text)
	if err == nil && target.Internal() {
		return fmt.Errorf("network.allow target '%s' collides with internal denylist", text)
	}
	return err
}

func checkVariable(name string) error {
	if name != anyVariable && !spelled(name, upperCase, upperCase+digits+"_", 128) {
		return fmt.Errorf("%q is not a variable's name: a capital letter and up to 127 more of A-Z, 0-9 and _", name)
	}
	return nil
}

// fileName reads a path, which may have been typed on Windows.
func (v *value) fileName() string { return strings.ReplaceAll(v.text(), `\`, "/") }

func functionName(v *value) string {
	name := v.text()
	if !ValidName(name) {
		v.failf("%q is not a function's name: up to %d of a-z, 0-9 and -, not starting with -", name, maxNameLength)
	}
	return name
}

// spelled says whether text has up to most characters: one of first, and then only those of rest.
func spelled(text, first, rest string, most int) bool {
	return text != "" && len(text) <= most && strings.Contains(first, text[:1]) && strings.Trim(text, rest) == ""
}

// ValidName says whether a function may have that name.
func ValidName(name string) bool {
	return spelled(name, lowerCase+digits, lowerCase+digits+"-", maxNameLength)
}

// Slug lower-cases text, and puts one "-" for each run of other characters than letters and digits.
// It leaves a valid name alone. The result may still be empty or too long.
func Slug(text string) string {
	text = strings.ToLower(text)
	if ValidName(text) {
		return text
	}
	isSeparator := func(r rune) bool { return !strings.ContainsRune(lowerCase+digits, r) }
	return strings.Join(strings.FieldsFunc(text, isSeparator), "-")
}

// EntrypointError places an error at the manifest's entrypoint.
func (m *Manifest) EntrypointError(err error) error {
	return m.entrypointAt.errorAt(m.entrypointAt.offset, err)
}

// Variables returns the names of the variables that the manifest asks for, and whether it takes all others too.
func (m *Manifest) Variables() (names []string, all bool) {
	if m == nil {
		return nil, true
	}
	listed := slices.Concat(m.Env.Allow, m.Env.SecretRefs)
	all = slices.Contains(listed, anyVariable)
	return slices.DeleteFunc(listed, func(name string) bool { return name == anyVariable }), all
}

// Allowlist returns network.allow. For no manifest it is nil, which allows every public host.
func (m *Manifest) Allowlist() egress.Allowlist {
	if m == nil || m.Network.Mode == networkPublic {
		return nil
	}
	list := egress.Allowlist{}
	for _, text := range m.Network.Allow {
		if target, err := egress.ParseTarget(text); err == nil {
			list = append(list, target)
		}
	}
	return list
}

// VerifiesJWT says whether there is a manifest, and it asks that each request have a valid token.
func (m *Manifest) VerifiesJWT() bool {
	return m != nil && m.Auth.VerifyJWT != nil && *m.Auth.VerifyJWT
}

// Limits returns the operator's limits with those that the manifest, if there is one, sets.
func (m *Manifest) Limits(limits jsproto.Limits) jsproto.Limits {
	if m != nil {
		override(&limits.HeapMiB, m.Resources.MaxHeapMiB, 1)
		override(&limits.CPUTime, m.Resources.CPUTimeMs, time.Millisecond)
		override(&limits.WallClock, m.Resources.WallClockTimeoutMs, time.Millisecond)
		override(&limits.VFSTotalBytes, m.Resources.VFSTotalQuotaBytes, 1)
		override(&limits.VFSFileBytes, m.Resources.VFSMaxFileBytes, 1)
	}
	return limits
}

func override[T ~int | ~int64](limit *T, given *int64, unit T) {
	if given != nil {
		*limit = T(*given) * unit
	}
}
