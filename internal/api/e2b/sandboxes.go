package e2b

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/fleet"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

const (
	defaultTimeout    = 5 * time.Minute
	oldDefaultTimeout = 15 * time.Second

	// envdVersion is the lowest at which the SDKs use every feature.
	envdVersion = "0.6.4"

	maxIdempotencyKeyBytes = 255
)

// seconds is a timeout that a request may leave out.
type seconds struct{ value *float64 }

func (s *seconds) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &s.value) }

// or saturates, so that a huge number does not wrap round to a short time.
func (s seconds) or(fallback time.Duration) time.Duration {
	if s.value == nil {
		return fallback
	}
	return time.Duration(max(-1, min(math.Ceil(*s.value), math.MaxInt32))) * time.Second
}

// unwanted is an option of E2B's that we do not enforce. It is true if the request has any value in it.
type unwanted bool

func (u *unwanted) UnmarshalJSON(text []byte) error {
	compact := strings.Join(strings.Fields(string(text)), "")
	*u = unwanted(!slices.Contains([]string{"null", "{}", "[]", `""`}, compact))
	return nil
}

func refuseUnwanted(options map[string]unwanted) error {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if options[name] {
			return invalid("this server does not offer %s; leave it out", name)
		}
	}
	return nil
}

// egressRequest is the part of a network's settings that can be changed later.
type egressRequest struct {
	AllowOut    []string `json:"allowOut"`
	DenyOut     []string `json:"denyOut"`
	Rules       unwanted `json:"rules"`
	EgressProxy unwanted `json:"egressProxy"`
	DNSServers  unwanted `json:"dnsServers"`
}

func (e egressRequest) network(allowInternet *bool) (fleet.Network, error) {
	err := refuseUnwanted(map[string]unwanted{
		"network.rules": e.Rules, "network.egressProxy": e.EgressProxy, "network.dnsServers": e.DNSServers,
	})
	return fleet.Network{AllowOut: e.AllowOut, DenyOut: e.DenyOut, AllowInternet: allowInternet}, err
}

type createRequest struct {
	TemplateID    string            `json:"templateID"`
	Timeout       seconds           `json:"timeout"`
	Metadata      map[string]string `json:"metadata"`
	EnvVars       map[string]string `json:"envVars"`
	AllowInternet *bool             `json:"allow_internet_access"`
	Network       struct {
		egressRequest
		AllowPublicTraffic *bool    `json:"allowPublicTraffic"`
		MaskRequestHost    unwanted `json:"maskRequestHost"`
		HTTPSPorts         unwanted `json:"httpsPorts"`
	} `json:"network"`
	AutoPause       bool  `json:"autoPause"`
	AutoPauseMemory *bool `json:"autoPauseMemory"`
	AutoResume      struct {
		Enabled bool `json:"enabled"`
	} `json:"autoResume"`
	// Secure changes nothing, since every sandbox needs its token.
	Secure       bool     `json:"secure"`
	VolumeMounts unwanted `json:"volumeMounts"`
	MCP          unwanted `json:"mcp"`
	IAM          unwanted `json:"iam"`
}

func (r createRequest) settings(timeout time.Duration) (fleet.Settings, error) {
	network, err := r.Network.network(r.AllowInternet)
	network.PublicTraffic = r.Network.AllowPublicTraffic
	settings := fleet.Settings{
		Metadata:         r.Metadata,
		Network:          network,
		Timeout:          r.Timeout.or(timeout),
		AutoPause:        r.AutoPause,
		PauseDropsMemory: isFalse(r.AutoPauseMemory),
		AutoResume:       r.AutoResume.Enabled,
	}
	return settings, cmp.Or(err, refuseUnwanted(map[string]unwanted{
		"volumeMounts": r.VolumeMounts, "mcp": r.MCP, "iam": r.IAM,
		"network.maskRequestHost": r.Network.MaskRequestHost, "network.httpsPorts": r.Network.HTTPSPorts,
	}))
}

func isFalse(option *bool) bool { return option != nil && !*option }

// variablesOf returns them as KEY=VALUE.
func variablesOf(byName map[string]string) (env []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if name == "" || strings.Contains(name, "=") {
			return nil, invalid("%.80q is no name for a variable", name)
		}
		env = append(env, name+"="+byName[name])
	}
	return env, nil
}

// sandboxReply is what an SDK needs to use a sandbox.
type sandboxReply struct {
	SandboxID    string `json:"sandboxID"`
	TemplateID   string `json:"templateID"`
	Alias        string `json:"alias,omitempty"`
	ClientID     string `json:"clientID"`
	EnvdVersion  string `json:"envdVersion"`
	Domain       string `json:"domain"`
	AccessToken  string `json:"envdAccessToken,omitempty"`
	TrafficToken string `json:"trafficAccessToken,omitempty"`
}

func (s *Server) sandboxReply(c *call, record fleet.Record) sandboxReply {
	return sandboxReply{
		SandboxID:    record.ID,
		TemplateID:   record.TemplateID,
		Alias:        record.Alias,
		ClientID:     string(s.node),
		EnvdVersion:  envdVersion,
		Domain:       s.domain(c),
		AccessToken:  fleet.TokenFor(c.key.Hash, record.AccessToken),
		TrafficToken: fleet.TokenFor(c.key.Hash, record.TrafficToken),
	}
}

func (s *Server) create(timeout time.Duration) func(*call) (reply, error) {
	return func(c *call) (reply, error) {
		record, err := s.startSandbox(c, timeout)
		c.target = record.ID
		return reply{http.StatusCreated, s.sandboxReply(c, record)}, err
	}
}

func (s *Server) startSandbox(c *call, timeout time.Duration) (fleet.Record, error) {
	settings, err := s.readSettings(c, timeout)
	key := c.Header.Get("Idempotency-Key")
	switch {
	case c.routing().onlyReplay:
		return s.fleet.Replay(c.Context(), c.who, key, api.Errorf(fleet.ErrConflict, "no create here had that key"))
	case err != nil:
		return fleet.Record{}, err
	case s.isDraining():
		return s.fleet.Replay(c.Context(), c.who, key, errDraining)
	}
	return s.fleet.Create(c.Context(), c.who, settings)
}

func (s *Server) readSettings(c *call, timeout time.Duration) (settings fleet.Settings, err error) {
	var request createRequest
	if err := c.decode(&request); err != nil {
		return settings, err
	}
	settings, err = request.settings(timeout)
	if err != nil {
		return settings, err
	}
	settings.IdempotencyKey = c.Header.Get("Idempotency-Key")
	if len(settings.IdempotencyKey) > maxIdempotencyKeyBytes {
		return settings, invalid("Idempotency-Key is over its limit of %d bytes", maxIdempotencyKeyBytes)
	}
	env, err := variablesOf(request.EnvVars)
	if err != nil {
		return settings, err
	}
	template, err := s.resolveTemplate(c, cmp.Or(request.TemplateID, templates.Base))
	settings.TemplateID = template.ID
	settings.Alias = template.Name
	settings.Recipe = template.Recipe.WithEnv(env...)
	return settings, err
}

func (s *Server) kill(c *call) (reply, error) {
	return noContent, s.fleet.Kill(c.Context(), c.who, c.target)
}

func (s *Server) connect(c *call) (reply, error) {
	var request struct {
		Timeout seconds `json:"timeout"`
		Memory  *bool   `json:"memory"`
	}
	if err := c.decode(&request); err != nil {
		return reply{}, err
	}
	timeout := request.Timeout.or(defaultTimeout)
	record, wasPaused, err := s.fleet.Connect(c.Context(), c.who, c.target, timeout, isFalse(request.Memory))
	if wasPaused {
		return reply{http.StatusCreated, s.sandboxReply(c, record)}, err
	}
	return reply{http.StatusOK, s.sandboxReply(c, record)}, err
}

func (s *Server) setTimeout(c *call) (reply, error) {
	var request struct {
		Timeout seconds `json:"timeout"`
	}
	if err := c.decode(&request); err != nil {
		return reply{}, err
	}
	const missing = -1 // which is refused
	return noContent, s.fleet.SetTimeout(c.Context(), c.who, c.target, request.Timeout.or(missing))
}

func (s *Server) pause(c *call) (reply, error) {
	var request struct {
		Memory *bool `json:"memory"`
	}
	if err := c.decode(&request); err != nil {
		return reply{}, err
	}
	return noContent, s.fleet.Pause(c.Context(), c.who, c.target, !isFalse(request.Memory))
}

func (s *Server) setNetwork(c *call) (reply, error) {
	var request struct {
		egressRequest
		AllowInternet *bool `json:"allow_internet_access"`
	}
	if err := c.decode(&request); err != nil {
		return reply{}, err
	}
	network, err := request.network(request.AllowInternet)
	if err != nil {
		return reply{}, err
	}
	return noContent, s.fleet.SetNetwork(c.Context(), c.who, c.target, network)
}
