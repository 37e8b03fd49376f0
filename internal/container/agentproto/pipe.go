package agentproto

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// The ends of a pipe.
const (
	ReadEnd  = 0
	WriteEnd = 1
)

// OpenPipe returns a pipe for one of a command's streams. Only the command's end blocks.
func OpenPipe(ourEnd int) (ours, theirs *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, err
	}
	// The command is another user, and opens its pipes again when it names /dev/stdout.
	err = errors.Join(unix.Fchmod(ends[ourEnd], 0o666), unix.SetNonblock(ends[ourEnd], true))
	if err != nil {
		unix.Close(ends[ReadEnd])
		unix.Close(ends[WriteEnd])
		return nil, nil, err
	}
	return os.NewFile(uintptr(ends[ourEnd]), "pipe"), os.NewFile(uintptr(ends[1-ourEnd]), "pipe"), nil
}
