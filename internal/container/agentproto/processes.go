package agentproto

import "time"

// The requests of FeatureProcesses. All but OpDetach and OpList name a process in the Request's Process.
const (
	// OpDetach starts a command that outlives the connection, and puts it in the agent's process table. Without
	// Terminal or KeepInput, the Request's one file is its standard input. The Reply's Processes hold it.
	OpDetach Op = "detach"
	// OpList has the whole table in the Reply's Processes, oldest first.
	OpList Op = "list"
	// OpDescribe only has the process in the Reply's Processes, as all of the following do.
	OpDescribe Op = "describe"
	// OpLogs sends Outputs after the Reply, from the Request's Offset. With Follow it goes on until the process ends.
	OpLogs Op = "logs"
	// OpWait sends only the last Output after the Reply, once the process has ended.
	OpWait Op = "wait"
	// OpControl applies the Request's Control. After a Kill, the Reply waits until the processes have gone.
	OpControl Op = "control"
	// OpOpenInput sends the terminal's master with the Reply, or the pipe of a process that has KeepInput.
	OpOpenInput Op = "open-input"
	// OpCloseInput closes the agent's end of that pipe.
	OpCloseInput Op = "close-input"
)

// OpAttach, of FeatureAttach, is OpLogs with Follow from the end of the output, which is the Written of its Reply.
// The process waits for this reader, so that none is dropped. The last Output also waits while Process.OpenOutput.
// An OpDetach with Follow goes on as one that began before the process did.
const OpAttach Op = "attach"

// MaxNote bounds a process's Note, so that a full table fits in a message.
const MaxNote = 16 << 10

// The failures of those requests.
const (
	FailedNoProcess Failure = "no-process"
	FailedNoInput   Failure = "no-input"
	FailedTableFull Failure = "table-full"
)

// MaxProcesses is the size of the table. The process that ended first makes room for a new one.
const MaxProcesses = 128

// Process is an entry of the table.
type Process struct {
	ID       string
	PID      int
	Args     [][]byte // only their start, if they are long
	Terminal bool
	Input    bool // OpOpenInput would succeed
	Started  time.Time
	Written  int64   // bytes of output, in both streams together
	Dropped  int64   // how many of those are no longer kept
	Ending   *Ending `json:",omitempty"`

	Note []byte `json:",omitempty"` // that of its OpDetach
	// OpenOutput means that it has ended with no signal, and that what it left behind still has its pipes open.
	OpenOutput bool `json:",omitempty"`
}

// Output is a part of what a process wrote. A gap between two of them is output that was dropped.
type Output struct {
	Offset int64   // of Data, in both streams together
	Data   []byte  `json:",omitempty"`
	Stderr bool    `json:",omitempty"`
	Last   bool    `json:",omitempty"` // it has no Data, and nothing follows
	Ending *Ending `json:",omitempty"` // in the last one, if the process had ended
}
