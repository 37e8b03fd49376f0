package envd

import (
	"bytes"
	"context"
	"slices"
	"syscall"
	"time"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd/wire"
	"github.com/nativesandbox/nativesandbox/internal/api/interpreter"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"google.golang.org/protobuf/proto"
)

const (
	// notePrefix starts the note of a process that Start made, and gives its version. A wire.Listed follows.
	notePrefix = "e2b1"
	maxTag     = 1 << 10
	// endingKept is how long Connect still finds a process that has ended.
	endingKept = 30 * time.Second
)

// noteOf returns what the agent keeps for List. Of a config that is too long, the variables
// are left out, and then the rest, for which the agent's own start of the command line stands.
func noteOf(request *wire.StartRequest) (note []byte, err error) {
	if len(request.GetTag()) > maxTag {
		return nil, invalidf("a tag has at most %d bytes", maxTag)
	}
	whole := request.GetProcess()
	shorter := &wire.Config{Cmd: whole.GetCmd(), Args: whole.GetArgs(), Cwd: whole.Cwd}
	listed := &wire.Listed{Tag: request.Tag}
	for _, config := range []*wire.Config{whole, shorter, nil} {
		listed.Config = config
		if len(notePrefix)+proto.Size(listed) <= sandbox.MaxNote {
			break
		}
	}
	return proto.MarshalOptions{}.MarshalAppend([]byte(notePrefix), listed)
}

// listedOf also describes a process that another client started, such as `exec -d`.
func listedOf(info api.ProcessInfo) *wire.Listed {
	listed := &wire.Listed{}
	note, isOurs := bytes.CutPrefix(info.Note, []byte(notePrefix))
	if isOurs && proto.Unmarshal(note, listed) != nil {
		listed.Reset()
	}
	listed.Pid = uint32(info.PID)
	if listed.Config == nil && len(info.Args) > 0 {
		listed.Config = &wire.Config{Cmd: text(info.Args[0])}
		for _, arg := range info.Args[1:] {
			listed.Config.Args = append(listed.Config.Args, text(arg))
		}
	}
	return listed
}

// isLive is true until a stream would get the process's end.
func isLive(info api.ProcessInfo) bool { return info.Running || info.OpenOutput }

func isRecent(info api.ProcessInfo) bool {
	if isLive(info) {
		return true
	}
	ended := info.StartedAt.Add(time.Duration(info.Ending.DurationMs) * time.Millisecond)
	return time.Since(ended) < endingKept
}

func (p processes) table(ctx context.Context) ([]api.ProcessInfo, error) {
	sb := visitOf(ctx)
	return inTurn(ctx, p.budgets.lookups, func() ([]api.ProcessInfo, error) {
		return p.service.Processes(ctx, sb.Who, sb.Target)
	})
}

// List describes the processes that have not ended, less the kernels of the code interpreter.
func (p processes) List(ctx context.Context, _ *wire.Nothing) (*wire.ListResponse, error) {
	sb := visitOf(ctx)
	infos, err := p.table(ctx)
	if err != nil {
		return nil, err
	}
	response := &wire.ListResponse{}
	for _, info := range infos {
		if isLive(info) && !interpreter.IsKernel(info) {
			response.Processes = append(response.Processes, listedOf(info))
		}
	}
	return response, sb.memory.add(proto.Size(response))
}

// selected is a process that a request named.
type selected struct {
	*api.Detached
	hasTerminal bool
}

// find returns the latest process that has the pid or the tag. One that is live comes before one that is only eligible.
func (p processes) find(
	ctx context.Context, selector *wire.Selector, eligible func(api.ProcessInfo) bool,
) (selected, error) {
	if selector.GetSelector() == nil {
		return selected{}, invalidf("name the process by its pid or its tag")
	}
	sb := visitOf(ctx)
	infos, err := p.table(ctx)
	if err != nil {
		return selected{}, err
	}
	infos = slices.DeleteFunc(infos, func(info api.ProcessInfo) bool {
		return !eligible(info) || !selects(selector, info)
	})
	if len(infos) == 0 && selector.GetTag() != "" {
		return selected{}, failf(connect.CodeNotFound, "process with tag %.80q not found", selector.GetTag())
	}
	if len(infos) == 0 {
		return selected{}, failf(connect.CodeNotFound, "process with pid %d not found", selector.GetPid())
	}
	slices.Reverse(infos)
	info := infos[max(slices.IndexFunc(infos, isLive), 0)]
	process, err := p.service.Detached(ctx, sb.Who, sb.Target, info.ID)
	return selected{Detached: process, hasTerminal: info.Terminal}, err
}

func selects(selector *wire.Selector, info api.ProcessInfo) bool {
	if tag := selector.GetTag(); tag != "" {
		return listedOf(info).GetTag() == tag
	}
	return int(selector.GetPid()) == info.PID
}

// SendSignal signals one process, and not what it started.
func (p processes) SendSignal(ctx context.Context, request *wire.SendSignalRequest) (*wire.Nothing, error) {
	signal := request.GetSignal()
	if signal != wire.Signal_SIGNAL_SIGKILL && signal != wire.Signal_SIGNAL_SIGTERM {
		return nil, invalidf("cannot send %v; use SIGNAL_SIGKILL or SIGNAL_SIGTERM", signal)
	}
	process, err := p.find(ctx, request.GetProcess(), isLive)
	if err != nil {
		return nil, err
	}
	err = process.SignalAlone(ctx, syscall.Signal(signal))
	if err == nil && signal == wire.Signal_SIGNAL_SIGKILL {
		_, err = process.Wait(ctx) // so that the next List no longer has it
	}
	return &wire.Nothing{}, err
}
