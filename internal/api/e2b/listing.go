package e2b

import (
	"cmp"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/fleet"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/page"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

const (
	stateRunning = "running"
	statePaused  = "paused"
)

type detailReply struct {
	sandboxReply
	StartedAt     time.Time         `json:"startedAt"`
	EndAt         time.Time         `json:"endAt"`
	State         string            `json:"state"`
	CPUCount      int               `json:"cpuCount"`
	MemoryMB      int64             `json:"memoryMB"`
	DiskSizeMB    int64             `json:"diskSizeMB"` // 0 if it has no cap
	Metadata      map[string]string `json:"metadata,omitempty"`
	AllowInternet *bool             `json:"allowInternetAccess"`
	Network       struct {
		AllowOut      []string `json:"allowOut,omitempty"`
		DenyOut       []string `json:"denyOut,omitempty"`
		PublicTraffic *bool    `json:"allowPublicTraffic,omitempty"`
	} `json:"network,omitzero"`
	Lifecycle struct {
		OnTimeout  string `json:"onTimeout"`
		AutoResume bool   `json:"autoResume"`
	} `json:"lifecycle"`
	VolumeMounts [0]struct{} `json:"volumeMounts"`
}

func (s *Server) detailReply(c *call, view fleet.View) detailReply {
	detail := detailReply{
		sandboxReply:  s.sandboxReply(c, view.Record),
		StartedAt:     view.StartedAt,
		EndAt:         view.EndAt,
		State:         stateOf(view),
		CPUCount:      int(math.Ceil(view.Limits.CPUs)),
		MemoryMB:      view.Limits.MemoryBytes >> 20,
		DiskSizeMB:    view.Limits.DiskBytes >> 20,
		Metadata:      view.Metadata,
		AllowInternet: view.Network.AllowInternet,
	}
	detail.Network.AllowOut = view.Network.AllowOut
	detail.Network.DenyOut = view.Network.DenyOut
	detail.Network.PublicTraffic = view.Network.PublicTraffic
	detail.Lifecycle.AutoResume = view.AutoResume
	detail.Lifecycle.OnTimeout = "kill"
	if view.AutoPause {
		detail.Lifecycle.OnTimeout = "pause"
	}
	return detail
}

func stateOf(view fleet.View) string {
	if view.Paused {
		return statePaused
	}
	return stateRunning
}

func (s *Server) describe(c *call) (reply, error) {
	view, err := s.fleet.Get(c.Context(), c.who, c.target)
	return reply{http.StatusOK, s.detailReply(c, view)}, err
}

func (s *Server) listPage(c *call) (reply, error) {
	request, err := page.Parse(c.URL.Query())
	if err != nil {
		return reply{}, err
	}
	views, err := s.matching(c, c.URL.Query())
	views = cutPage(c, views, request, func(view fleet.View) page.Place {
		return page.Place{Time: view.StartedAt, ID: view.ID}
	})
	return s.listReply(c, views), err
}

// cutPage also tells the client how to ask for the next page.
func cutPage[T any](c *call, items []T, request page.Request, placeOf func(T) page.Place) []T {
	items, next := page.Cut(items, request, placeOf)
	if next != "" {
		c.writer.Header().Set(page.Header, next)
	}
	return items
}

func (s *Server) listRunning(c *call) (reply, error) {
	query := c.URL.Query()
	query.Set("state", stateRunning)
	views, err := s.matching(c, query)
	slices.SortFunc(views, func(a, b fleet.View) int { return b.StartedAt.Compare(a.StartedAt) })
	return s.listReply(c, views), err
}

func (s *Server) listReply(c *call, views []fleet.View) reply {
	details := make([]detailReply, len(views))
	for i, view := range views {
		view.AccessToken = ""
		view.TrafficToken = ""
		details[i] = s.detailReply(c, view)
	}
	return reply{http.StatusOK, details}
}

func (s *Server) matching(c *call, query url.Values) ([]fleet.View, error) {
	wanted, err := parseFilter(query)
	if err != nil {
		return nil, err
	}
	views, err := s.fleet.List(c.Context(), c.who)
	return slices.DeleteFunc(views, func(view fleet.View) bool { return !wanted.matches(view) }), err
}

type filter struct {
	metadata     map[string]string
	states       []string
	template     string
	startedAfter time.Time
}

func parseFilter(query url.Values) (wanted filter, err error) {
	wanted.states = commaList(query["state"])
	for _, state := range wanted.states {
		if state != stateRunning && state != statePaused {
			return wanted, invalid("state must be running or paused, not %.80q", state)
		}
	}
	if query.Get("template") != "" {
		wanted.template, _, err = templates.SplitName(query.Get("template"))
		if err != nil {
			return wanted, err
		}
	}
	if query.Get("startedAfter") != "" {
		wanted.startedAfter, err = time.Parse(time.RFC3339, query.Get("startedAfter"))
		if err != nil {
			return wanted, invalid("startedAfter must be a time such as 2030-01-31T12:00:00Z")
		}
	}
	wanted.metadata, err = parseMetadata(query.Get("metadata"))
	return wanted, err
}

func commaList(values []string) []string {
	return strings.FieldsFunc(strings.Join(values, ","), func(r rune) bool { return r == ',' })
}

// parseMetadata reads a query within the query, whose keys and values the SDKs escape once more.
func parseMetadata(text string) (map[string]string, error) {
	malformed := invalid("metadata must be escaped pairs, as in user=abc&app=prod")
	pairs, err := url.ParseQuery(text)
	if err != nil {
		return nil, malformed
	}
	metadata := map[string]string{}
	for escapedKey := range pairs {
		key, keyErr := url.PathUnescape(escapedKey)
		value, valueErr := url.PathUnescape(pairs.Get(escapedKey))
		if cmp.Or(keyErr, valueErr) != nil {
			return nil, malformed
		}
		metadata[key] = value
	}
	return metadata, nil
}

func (f filter) matches(view fleet.View) bool {
	for key, wanted := range f.metadata {
		if value, isSet := view.Metadata[key]; !isSet || value != wanted {
			return false
		}
	}
	hasState := len(f.states) == 0 || slices.Contains(f.states, stateOf(view))
	hasTemplate := f.template == "" || f.template == view.TemplateID || f.template == view.Alias
	return hasState && hasTemplate && !view.StartedAt.Before(f.startedAfter)
}
