package rootfs

import (
	"errors"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/storage/accounts"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"golang.org/x/sys/unix"
)

// admitImageUser finds the image's USER, and gives it the workspace unless the sandbox has given that away itself.
func (p *Plan) admitImageUser() error {
	p.user = p.localOwner()
	if p.Config.Image.User == "" {
		return nil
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
	if p.Config.Rehearsal || p.Config.Seeded {
		return nil
	}
	return p.giveWorkspaceToUser()
}

func (p *Plan) giveWorkspaceToUser() error {
	workspace, err := p.locate("/workspace")
	if err != nil {
		return err
	}
	defer workspace.Close()
	info, err := workspace.Stat()
	if err != nil || ownerOf(info) != p.localOwner() {
		return err
	}
	err = unix.Fchownat(int(workspace.Fd()), "", p.user.UID, p.user.GID, unix.AT_EMPTY_PATH)
	if err != nil && !errors.Is(err, unix.EINVAL) { // a sandbox with one id has root in the user's place
		return fmt.Errorf("give /workspace to the image's user: %w", err)
	}
	return nil
}
