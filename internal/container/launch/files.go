package launch

import "github.com/nativesandbox/nativesandbox/internal/storage/layers"

// The launcher's jobs on a sandbox's files. Each is one message on ControlFD.
const (
	// Save runs a SaveRequest, and answers with one SaveReply when it has copied the files and one when it ends.
	Save = "save"
	// View takes a *rootfs.Plan, and answers with an Outcome whose file is the workspace.
	View = "view"
)

// SaveRequest comes with a folder for each part of its Job. If Thaw is set, the sandbox's freezer follows those.
type SaveRequest struct {
	Version int
	Job     layers.Job
	// Thaw is what to write to the freezer if the host dies while it holds the sandbox still.
	Thaw string
}

// SaveReply is empty while work remains.
type SaveReply struct {
	Stacks map[string][]layers.Layer
	Error  string
}
