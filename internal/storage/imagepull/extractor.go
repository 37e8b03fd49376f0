package imagepull

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/moby/go-archive"
	"github.com/moby/sys/user"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
	"golang.org/x/sys/unix"
)

// A layer is written through an overlay of those beneath it. So it can follow their links and remove their files,
// and the kernel leaves only the difference in its folder. That takes a mount namespace, so it is the job of
// a second copy of this program: the extractor.

// extraction is the first message to an extractor. The layer's archive follows it.
type extraction struct {
	Dir      string
	Beneath  []string    // top first
	Work     string      // an empty folder on the same mount as Dir
	Owners   *userns.Map // as in pullproto.Unpack
	Rootless bool
}

// inExtractor has an extractor run it.
func (e extraction) inExtractor(layer io.Reader) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	message, err := json.Marshal(firstMessage{Extraction: &e})
	if err != nil {
		return err
	}
	var said bytes.Buffer
	cmd := exec.Command(self, pullproto.Command)
	cmd.Stdout = &said
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if len(e.Beneath) > 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNS
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	runtime.LockOSThread() // the signal comes when the thread ends
	defer runtime.UnlockOSThread()
	start := cmd.Start // with Owners, this process already has the rights of root, or a user namespace
	if e.Owners == nil {
		start = func() error { return userns.Start(cmd) }
	}
	if err := start(); err != nil {
		return fmt.Errorf("start its extraction in new namespaces: %w; `nativesandbox doctor` checks the host", err)
	}
	_, _ = io.Copy(input, io.MultiReader(bytes.NewReader(message), layer)) // whichever side fails says why
	input.Close()
	if err := cmd.Wait(); said.Len() == 0 {
		return err
	}
	return errors.New(said.String())
}

// run needs a mount namespace of its own if anything is beneath the layer.
func (e extraction) run(layer io.Reader) error {
	target := e.Dir
	if len(e.Beneath) > 0 {
		target = e.Work
		if err := e.mount(target); err != nil {
			return fmt.Errorf("mount an overlay: %w; it needs Linux 5.12 with overlayfs, "+
				"and a --root on a local file system that is not itself an overlay", err)
		}
	}
	options := &archive.TarOptions{NoLchown: e.Owners == nil}
	if e.Owners != nil {
		options.IDMap = user.IdentityMapping{UIDMaps: rootOnly(e.Owners.Users), GIDMaps: rootOnly(e.Owners.Groups)}
	}
	_, err := archive.UnpackLayer(target, layer, options)
	return err
}

func (e extraction) mount(target string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	overlay := layers.Overlay{Lower: e.Beneath, Upper: e.Dir, Work: e.Work, Rootless: e.Rootless, Volatile: true}
	return overlay.Mount(target, unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC)
}

// rootOnly has the library map root, which also owns the folders that a layer only implies. The filter maps the rest,
// because the library would take an image's id that equals the host's id of root, such as 1000, for root.
func rootOnly(ids userns.Range) []user.IDMap {
	rest := int64(ids.Rest)
	return []user.IDMap{{ParentID: int64(ids.Root), Count: 1}, {ID: rest, ParentID: rest, Count: userns.Count - 1}}
}
