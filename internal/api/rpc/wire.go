package rpc

import (
	"encoding/json"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// This file holds all that crosses the pipe. sdk/src/wire.ts is made from it: see TestTheSDKHasTheseWireTypes.
// A parameter that may be left out is marked omitempty.

type request struct {
	ID        int64           `json:"id"`
	Method    string          `json:"method"`
	Params    json.RawMessage `json:"params,omitempty"`
	Cancelled bool            `json:"cancelled,omitempty"` // before it began
	Last      bool            `json:"last,omitempty"`      // it is answered though the input ends
}

type reply struct {
	ID     int64    `json:"id"`
	Frame  *frame   `json:"frame,omitempty"`
	Result any      `json:"result,omitempty"`
	Error  *failure `json:"error,omitempty"`
}

type frame struct {
	Kind frameKind `json:"kind"`
	Data []byte    `json:"data"`
}

type frameKind string

const (
	stdoutFrame frameKind = "stdout"
	stderrFrame frameKind = "stderr"
)

type failure struct {
	Code    failureCode `json:"code"`
	Message string      `json:"message"`
	Errno   string      `json:"errno,omitempty"` // with Path, for a failure of a workspace file
	Path    string      `json:"path,omitempty"`
}

type failureCode string

const (
	codeGone        failureCode = "gone"
	codeEngine      failureCode = "engine"
	codeRefused     failureCode = "refused"
	codeUnsupported failureCode = "unsupported"
)

// address is how the SDK asks for a sandbox. With no Owner, it is the one called Name, whoever has claimed it.
type address struct {
	Name      string `json:"name,omitempty"`
	SpareName string `json:"spareName,omitempty"`
	Owner     string `json:"owner,omitempty"`
}

// target is a sandbox and, with an ID, one build of it.
type target struct {
	address
	ID string `json:"id,omitempty"`
}

// settings are what both create and update take. One that is unset keeps what the sandbox has.
type settings struct {
	MemoryBytes     *int64            `json:"memoryBytes,omitempty"`
	ShmBytes        *int64            `json:"shmBytes,omitempty"`
	CPUs            *float64          `json:"cpus,omitempty"`
	Pids            *int              `json:"pids,omitempty"`
	Network         sandbox.Network   `json:"network,omitempty"`
	AllowPrivateNet []string          `json:"allowPrivateNet,omitempty"`
	AllowHosts      []string          `json:"allowHosts,omitempty"`
	Secrets         []sandbox.Secret  `json:"secrets,omitempty"`
	Publish         []string          `json:"publish,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	AddEnv          []string          `json:"addEnv,omitempty"`
	IdleTimeoutMs   *api.Milliseconds `json:"idleTimeoutMs,omitempty"`
	MaxLifetimeMs   *api.Milliseconds `json:"maxLifetimeMs,omitempty"`
}

type createParams struct {
	address
	settings
	Image     string   `json:"image,omitempty"`
	From      string   `json:"from,omitempty"`
	DiskBytes *int64   `json:"diskBytes,omitempty"`
	Env       []string `json:"env,omitempty"`
	CapAdd    []string `json:"capAdd,omitempty"`
	CapDrop   []string `json:"capDrop,omitempty"`
	ReadOnly  *bool    `json:"readOnly,omitempty"`
	Replace   bool     `json:"replace,omitempty"`
	// Defaults are the lifetimes of a new sandbox. One that exists keeps its own.
	Defaults lifetimes `json:"defaults,omitzero"`
}

type lifetimes struct {
	IdleTimeoutMs api.Milliseconds `json:"idleTimeoutMs"`
	MaxLifetimeMs api.Milliseconds `json:"maxLifetimeMs"`
}

type createResult struct {
	api.Created
	Workspace string `json:"workspace"`
	Layered   bool   `json:"layered,omitempty"`
}

type forkParams struct {
	createParams
	Parent target `json:"parent"`
}

type snapshotParams struct {
	target
	Snapshot string            `json:"snapshot"`
	Labels   map[string]string `json:"labels,omitempty"`
	Replace  bool              `json:"replace,omitempty"`
}

type restoreParams struct {
	target
	Snapshot string `json:"snapshot"`
}

type removeSnapshotParams struct {
	Snapshot string `json:"snapshot"`
}

type updateParams struct {
	target
	settings
	UnsetEnv    []string `json:"unsetEnv,omitempty"`
	UnsetLabels []string `json:"unsetLabels,omitempty"`
}

type listed struct {
	sandbox.Info
	Owner string `json:"owner,omitempty"`
}

type pullParams struct {
	Image string `json:"image"`
}

type stopParams struct {
	target
	GraceMs api.Milliseconds `json:"graceMs"`
}

type dialParams struct {
	target
	Port int `json:"port"`
}

type stopIfIdleParams struct {
	target
	IdleMs api.Milliseconds `json:"idleMs"`
}

type runParams struct {
	target
	Args        []string          `json:"args,omitempty"`
	Env         []string          `json:"env,omitempty"`
	TimeoutMs   *api.Milliseconds `json:"timeoutMs,omitempty"`
	OutputBytes *int64            `json:"outputBytes,omitempty"` // of each stream; all of it if unset
}

type execParams struct {
	runParams
	Stdin    bool          `json:"stdin,omitempty"` // it is the call's input
	Terminal *terminalSize `json:"terminal,omitempty"`
	Cwd      string        `json:"cwd,omitempty"`
	User     string        `json:"user,omitempty"`
}

// scriptParams without a name ask for a throwaway sandbox.
type scriptParams struct {
	runParams
	Code            string            `json:"code,omitempty"`
	File            string            `json:"file,omitempty"`
	SourceRoot      string            `json:"sourceRoot,omitempty"`
	HeapBytes       *int64            `json:"heapBytes,omitempty"`
	CPUTimeMs       *api.Milliseconds `json:"cpuTimeMs,omitempty"`
	AllowPrivateNet []string          `json:"allowPrivateNet,omitempty"`
}

type readFileParams struct {
	target
	Path string `json:"path"`
}

type writeFileParams struct {
	target
	Path string `json:"path"`
	Data []byte `json:"data"`
}

type pathParams struct {
	target
	Path string `json:"path"`
}

// makeParams are for a call that can make files, which then belong to User.
type makeParams struct {
	pathParams
	User string `json:"user,omitempty"`
}

type listFilesParams struct {
	pathParams
	Depth int `json:"depth"`
}

type renameParams struct {
	pathParams
	NewPath string `json:"newPath"`
}

type removeFileParams struct {
	pathParams
	Recursive bool `json:"recursive,omitempty"`
}

type chmodParams struct {
	pathParams
	Mode int `json:"mode"`
}

type watchParams struct {
	pathParams
	Recursive bool `json:"recursive,omitempty"`
}

type fileInfo struct {
	Name       string    `json:"name"`
	Path       string    `json:"path"`
	Type       string    `json:"type"`
	SizeBytes  int64     `json:"sizeBytes"`
	Mode       int       `json:"mode"`
	ModifiedAt time.Time `json:"modifiedAt"`
	UID        int       `json:"uid"`
	GID        int       `json:"gid"`
	Owner      string    `json:"owner"`
	Group      string    `json:"group"`
	Target     string    `json:"target,omitempty"`
}

type feedParams struct {
	Call int64  `json:"call"`
	Data []byte `json:"data,omitempty"`
	End  bool   `json:"end,omitempty"`
}

type spawnParams struct {
	target
	Args      []string          `json:"args"`
	Env       []string          `json:"env,omitempty"`
	Cwd       string            `json:"cwd,omitempty"`
	TimeoutMs *api.Milliseconds `json:"timeoutMs,omitempty"`
	User      string            `json:"user,omitempty"`
	Stdin     bool              `json:"stdin,omitempty"`
	Terminal  *terminalSize     `json:"terminal,omitempty"`
}

type terminalSize struct {
	Rows    int `json:"rows"`
	Columns int `json:"columns"`
}

type processParams struct {
	target
	Process string `json:"process"`
}

type logsParams struct {
	processParams
	Offset      int64  `json:"offset,omitempty"`
	Follow      bool   `json:"follow,omitempty"`
	OutputBytes *int64 `json:"outputBytes,omitempty"` // of each stream; all of it if unset
}

type killParams struct {
	processParams
	Signal string `json:"signal,omitempty"`
}

type inputParams struct {
	processParams
	Data []byte `json:"data"`
}

type resizeParams struct {
	processParams
	Size terminalSize `json:"size"`
}
