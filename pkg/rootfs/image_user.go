package rootfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/storage/accounts"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"golang.org/x/sys/unix"
)

// givenMark, in a Config's Dir, says that the workspace was given to the default user of that image.
const givenMark = "workspace-given"

// admitImageUser finds the image's USER, or else root, and gives it the workspace.
func (p *Plan) admitImageUser() error {
	p.user = p.localOwner()
	if p.Config.Image.User == "" {
		return p.giveWorkspaceToUser()
	}
	root, err := p.locate("/")
	if err != nil {
		return err
	}
	defer root.Close()
	account, err := accounts.LookUp(confined.Root{Dir: root}, p.Config.Image.User)
	if err != nil {
		return nil // each command says why, and one of another user can still run
	}
	p.user.UID += account.UID
	p.user.GID += account.GID
	return p.giveWorkspaceToUser()
}

// giveWorkspaceToUser does so once for each image, so that an owner that the sandbox chooses later stays.
func (p *Plan) giveWorkspaceToUser() error {
	mark := filepath.Join(p.Config.Dir, givenMark)
	staysAsItIs := p.Config.Image.User == "" && (p.Config.Throwaway || p.hadChanges)
	if staysAsItIs || p.Config.Rehearsal || p.Config.Seeded || exists(mark) {
		return nil
	}
	workspace, err := p.locate("/workspace")
	if err != nil {
		return err
	}
	defer workspace.Close()
	err = unix.Fchownat(int(workspace.Fd()), "", p.user.UID, p.user.GID, unix.AT_EMPTY_PATH)
	if err != nil && !errors.Is(err, unix.EINVAL) { // a sandbox with one id has root in the user's place
		return fmt.Errorf("give /workspace to the image's user: %w", err)
	}
	_ = os.Mkdir(mark, 0o700) // a sandbox whose disk is full must still start
	return nil
}
