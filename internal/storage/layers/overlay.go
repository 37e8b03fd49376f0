package layers

import (
	"os"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"golang.org/x/sys/unix"
)

// PlainOptions turn off the features that tie an upper layer to the inodes of the lower ones.
const PlainOptions = "index=off,metacopy=off,xino=off"

// Overlay is a stack of folders. Every one that shows layers is mounted here, so that all agree on the marks.
type Overlay struct {
	Lower []string // top first
	// Upper takes the changes. Without it and Work the overlay is read-only, and needs two lower layers.
	Upper, Work string
	Rootless    bool
	// Volatile ignores fsync, and spares the unmount a sync of the host's whole file system.
	Volatile bool
}

// Mount mounts the overlay at target.
func (o Overlay) Mount(target string, flags uintptr) error {
	folders := o.Lower
	if o.Upper != "" {
		folders = append([]string{o.Upper, o.Work}, folders...)
	}
	// Descriptors stand in for paths, which may hold commas and colons and would show in the sandbox's mount table.
	var paths []string
	for _, folder := range folders {
		file, err := os.OpenFile(folder, unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		paths = append(paths, confined.FDPath(file))
	}
	var options []string
	if o.Upper != "" {
		options = append(options, "upperdir="+paths[0], "workdir="+paths[1])
		paths = paths[2:]
	}
	options = append(options, "lowerdir="+strings.Join(paths, ":"), PlainOptions)
	if o.Rootless {
		options = append(options, "userxattr")
	} else {
		options = append(options, "redirect_dir=on")
	}
	if o.Volatile {
		options = append(options, "volatile")
	}
	return unix.Mount("overlay", target, "overlay", flags, strings.Join(options, ","))
}
