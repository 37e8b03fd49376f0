package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	maxEvents        = 50
	maxMetadataBytes = 16 << 10
	maxRules         = 128
	maxTimeout       = 30 * 24 * time.Hour
)

// Settings are what a client chooses for a new sandbox.
type Settings struct {
	TemplateID string `json:"templateId"`
	Alias      string `json:"alias,omitempty"`
	// Recipe is the template's as it was, with the sandbox's own variables laid over.
	Recipe   templates.Recipe  `json:"recipe"`
	Metadata map[string]string `json:"metadata,omitempty"`
	Network  Network           `json:"network"`

	// Timeout is the one that it started with, which it gets again when traffic wakes it.
	Timeout   time.Duration `json:"timeout"`
	AutoPause bool          `json:"autoPause,omitempty"`
	// PauseDropsMemory makes an automatic pause end its processes.
	PauseDropsMemory bool `json:"pauseDropsMemory,omitempty"`
	AutoResume       bool `json:"autoResume,omitempty"`

	IdempotencyKey string `json:"idempotencyKey,omitempty"`
}

// Record is what the service knows of a sandbox beyond the sandbox's own record. Its id is that sandbox's name.
type Record struct {
	Settings
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	// No client sees these two, but only what TokenFor makes of them.
	AccessToken  string    `json:"accessToken"`
	TrafficToken string    `json:"trafficToken"`
	StartedAt    time.Time `json:"startedAt"`
	EndAt        time.Time `json:"endAt"`
	// Suspended means that the service paused it, so that EndAt does not count.
	Suspended bool `json:"suspended,omitempty"`
	// Policy stands for the operator's network policy under which its rules were set.
	Policy string  `json:"policy"`
	Events []Event `json:"events"`
}

// Event is a line of a sandbox's log.
type Event struct {
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
}

func (r *Record) note(message string) {
	events := append(slices.Clone(r.Events), Event{Time: templates.Now(), Message: message})
	r.Events = events[max(0, len(events)-maxEvents):]
}

func (r *Record) target() api.Target { return api.Named(r.ID) }

// env is that of every command in the sandbox.
func (r *Record) env() []string {
	return r.Recipe.WithEnv("E2B_SANDBOX=true", "E2B_SANDBOX_ID="+r.ID).Env
}

// Network is a sandbox's rules, as its client wrote them.
type Network struct {
	AllowOut      []string `json:"allowOut,omitempty"`
	DenyOut       []string `json:"denyOut,omitempty"`
	AllowInternet *bool    `json:"allowInternet,omitempty"`
	PublicTraffic *bool    `json:"publicTraffic,omitempty"`
}

func (n Network) rules() (api.NetworkRules, error) {
	if len(n.AllowOut) > maxRules || len(n.DenyOut) > maxRules {
		return api.NetworkRules{}, invalid("allowOut and denyOut hold at most %d entries each", maxRules)
	}
	rules := api.NetworkRules{Allow: n.AllowOut, Deny: n.DenyOut}
	if n.AllowInternet != nil && !*n.AllowInternet {
		rules.Deny = append([]string{"0.0.0.0/0"}, n.DenyOut...)
	}
	return rules, nil
}

func (s Settings) check() error {
	metadata := slices.AppendSeq(slices.Collect(maps.Keys(s.Metadata)), maps.Values(s.Metadata))
	switch {
	case len(strings.Join(metadata, " ")) > maxMetadataBytes:
		return invalid("metadata is over its limit of %d bytes", maxMetadataBytes)
	case s.AutoResume && (!s.AutoPause || s.PauseDropsMemory):
		return invalid("autoResume needs autoPause, with memory kept")
	}
	return cmp.Or(s.Recipe.CheckEnv(), checkTimeout(s.Timeout))
}

func checkTimeout(timeout time.Duration) error {
	if timeout < 0 || timeout > maxTimeout {
		return invalid("timeout must be from 0 to %d seconds", maxTimeout/time.Second)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return api.Errorf(sandbox.ErrInvalid, format, args...)
}
