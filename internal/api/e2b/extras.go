package e2b

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// maxScriptOutput is for each of a script's two streams.
const maxScriptOutput = 256 << 10

type scriptRequest struct {
	Code      string            `json:"code"`
	Args      []string          `json:"args"`
	Env       map[string]string `json:"env"`
	TimeoutMs api.Milliseconds  `json:"timeoutMs"`
}

type scriptReply struct {
	api.Ending
	Stdout          string `json:"stdout"`
	Stderr          string `json:"stderr"`
	StdoutTruncated bool   `json:"stdoutTruncated"`
	StderrTruncated bool   `json:"stderrTruncated"`
}

// enter wakes the call's sandbox as traffic would, and fails unless it then runs.
func (s *Server) enter(c *call) error {
	if _, err := s.fleet.Get(c.Context(), c.who, c.target); err != nil {
		return err
	}
	if _, err := s.fleet.Enter(c.Context(), c.target); err != nil {
		return api.Errorf(sandbox.ErrPaused, "sandbox %q is paused; connect to it first", c.target)
	}
	return nil
}

func (s *Server) runJS(c *call) (reply, error) {
	var request scriptRequest
	if err := c.decode(&request); err != nil {
		return reply{}, err
	}
	env, err := variablesOf(request.Env)
	if err != nil {
		return reply{}, err
	}
	if err := s.enter(c); err != nil {
		return reply{}, err
	}
	stdout := &templates.Excerpt{Most: maxScriptOutput}
	stderr := &templates.Excerpt{Most: maxScriptOutput}
	ending, err := s.service.RunJS(c.Context(), c.who, api.Named(c.target), sandbox.Script{
		Code: request.Code, Args: request.Args, Env: env, Timeout: request.TimeoutMs.Duration(),
		Stdout: stdout, Stderr: stderr,
	})
	return reply{http.StatusOK, scriptReply{
		Ending: ending,
		Stdout: stdout.String(), StdoutTruncated: stdout.Truncated,
		Stderr: stderr.String(), StderrTruncated: stderr.Truncated,
	}}, err
}

func (s *Server) processesOf(c *call) ([]api.ProcessInfo, error) {
	if _, err := s.fleet.Get(c.Context(), c.who, c.target); err != nil {
		return nil, err
	}
	return s.service.Processes(c.Context(), c.who, api.Named(c.target))
}

func (s *Server) processes(c *call) (reply, error) {
	processes, err := s.processesOf(c)
	return reply{http.StatusOK, processes}, err
}

func (s *Server) process(c *call) (reply, error) {
	processes, err := s.processesOf(c)
	if err != nil {
		return reply{}, err
	}
	for _, process := range slices.Backward(processes) { // the kernel reuses pids
		if strconv.Itoa(process.PID) == c.PathValue("pid") {
			return reply{http.StatusOK, process}, nil
		}
	}
	return reply{}, api.Errorf(sandbox.ErrNoProcess, "the sandbox remembers no process %.20q", c.PathValue("pid"))
}

func (s *Server) limits(c *call) (reply, error) {
	view, err := s.fleet.Get(c.Context(), c.who, c.target)
	return reply{http.StatusOK, view.Limits}, err
}

type limitsRequest struct {
	MemoryBytes int64   `json:"memoryBytes"`
	CPUs        float64 `json:"cpus"`
	Pids        int     `json:"pids"`
}

func (s *Server) setLimits(c *call) (reply, error) {
	var request limitsRequest
	if err := c.decode(&request); err != nil {
		return reply{}, err
	}
	memory := units.Bytes(request.MemoryBytes)
	limits, err := s.fleet.Resize(c.Context(), c.who, c.target, memory, request.CPUs, request.Pids)
	return reply{http.StatusOK, limits}, err
}

type quotaReply struct {
	Tenant   string       `json:"tenant"`
	Held     api.Holdings `json:"held"`
	Ceilings api.Holdings `json:"ceilings"`
	Rate     float64      `json:"rate"`
}

func (s *Server) quota(c *call) (reply, error) {
	held, err := s.service.Holdings(c.Context(), c.who)
	quota := s.tenants.Quotas()[c.key.Tenant]
	body := quotaReply{Tenant: c.key.Tenant, Held: held, Ceilings: quota.Sums(), Rate: quota.Rate}
	return reply{http.StatusOK, body}, err
}

func (s *Server) room(c *call) (reply, error) {
	room, err := s.measureRoom(c.Context())
	return reply{http.StatusOK, room}, err
}

func (s *Server) measureRoom(ctx context.Context) (room nodeproto.Room, err error) {
	room.Node = s.node
	room.Draining = s.isDraining()
	room.Ceilings = api.Holdings{Sandboxes: s.options.MaxSandboxes, MemoryBytes: s.options.MaxMemory.Bytes()}
	room.Held, err = s.service.Holdings(ctx, api.Operator())
	if err != nil {
		return room, err
	}
	room.Host, err = s.service.HostRoom(ctx, api.Operator())
	return room, err
}

func health(*call) (reply, error) {
	return reply{http.StatusOK, map[string]string{"status": "ok"}}, nil
}
