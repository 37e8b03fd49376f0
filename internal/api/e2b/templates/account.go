package templates

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// This file gives a sandbox what E2B's SDKs expect of every template. It edits the files from the host, since images
// differ in their tools for accounts, and since a spare may run nothing before it has a caller.

const (
	firstUserID     = 1000
	maxSettingBytes = 1 << 20

	// homeProfile is as a distribution's own. pip and many installers put programs there, or add to .bashrc.
	homeProfile = `[ -z "$BASH_VERSION" ] || [ ! -f ~/.bashrc ] || . ~/.bashrc
[ ! -d ~/.local/bin ] || PATH=~/.local/bin:$PATH
`
	// A copy keeps an /etc/hosts that was edited, which lacks the copy's own name, so sudo must not look that up.
	sudoers = "Defaults !fqdn\nuser ALL=(ALL:ALL) NOPASSWD: ALL\n"
	// A distribution's pip would refuse to install outside a virtual environment, which E2B's does not.
	pipSettings = "[global]\nbreak-system-packages = true\n"
	bashStandIn = "#!/bin/sh\nexec /bin/sh \"$@\"\n"
	savePath    = "template_path=$PATH\n"
	restorePath = `case ":$PATH:" in *":$template_path:"*) ;; *) PATH=$template_path:$PATH ;; esac; ` +
		"unset template_path\n"
)

// Accounts gives a sandbox each of these accounts, with a home. DefaultUser also gets sudo. It can be repeated.
func Accounts(users ...string) *sandbox.Preparation {
	do := func(ctx context.Context, sb *sandbox.Sandbox) error {
		for _, user := range users {
			e := &editor{ctx: ctx, sb: sb.AsUser("0:0")}
			e.addAccount(user)
			if user == DefaultUser {
				e.equipDefaultUser()
			}
			if e.err != nil {
				return explainAccountError(user, e.err)
			}
		}
		return nil
	}
	return &sandbox.Preparation{Key: fmt.Sprintf("accounts %q", users), Do: do}
}

// explainAccountError blames the template for what is wrong with its files.
func explainAccountError(user string, err error) error {
	if _, isOfAFile := errors.AsType[*fs.PathError](err); isOfAFile {
		return api.Errorf(sandbox.ErrInvalid, "cannot add the account %.80q to the template: %v", user, err)
	}
	return err
}

// editor changes a sandbox's files as its root. It keeps its first error, and does nothing after it.
type editor struct {
	ctx context.Context
	sb  *sandbox.Sandbox
	err error
}

func (e *editor) addAccount(name string) {
	passwd, _ := e.read("/etc/passwd")
	if name == "root" || hasLine(passwd, name+":") {
		return
	}
	group, _ := e.read("/etc/group")
	id := freeID(passwd + "\n" + group)
	home := "/home/" + name
	if !hasLine(group, name+":") {
		e.write("/etc/group", ended(group)+fmt.Sprintf("%s:x:%d:\n", name, id))
	}
	e.write("/etc/passwd", ended(passwd)+fmt.Sprintf("%s:x:%d:%[2]d::%s:/bin/bash\n", name, id, home))
	if shadow, exists := e.read("/etc/shadow"); exists {
		e.write("/etc/shadow", ended(shadow)+name+":*:20000:0:99999:7:::\n")
	}
	if !e.exists(home + "/.profile") {
		e.write(home+"/.profile", homeProfile)
	}
	owned := []string{home, home + "/.profile"}
	if name == DefaultUser {
		owned = append(owned, sandbox.Workspace)
	}
	e.do(func() error { return e.sb.ChownEach(e.ctx, owned, fmt.Sprintf("%d:%[1]d", id)) })
}

func (e *editor) equipDefaultUser() {
	e.writeWithMode("/etc/sudoers.d/user", sudoers, 0o440)
	e.do(func() error { return e.sb.Mkdir(e.ctx, "/usr/local/bin") })
	for _, folder := range []string{"", "/bin", "/lib", "/share", "/lib/node_modules"} {
		// Some are missing, and without root on the host a folder of the host's /usr may refuse.
		if info, err := e.sb.Stat(e.ctx, "/usr/local"+folder+"/."); err == nil {
			_ = e.sb.Chmod(e.ctx, "/usr/local"+folder, info.Mode|0o222)
		}
	}
	if !e.exists("/etc/pip.conf") {
		e.write("/etc/pip.conf", pipSettings)
	}
	// The SDKs run every command through /bin/bash.
	if !e.exists("/bin/bash") {
		e.writeWithMode("/bin/bash", bashStandIn, 0o755)
	}
	// They run it as a login shell, and a distribution's /etc/profile would then discard the template's PATH.
	if profile, exists := e.read("/etc/profile"); exists && !hasLine(profile, "template_path=") {
		e.write("/etc/profile", savePath+ended(profile)+restorePath)
	}
}

func (e *editor) do(step func() error) {
	if e.err == nil {
		e.err = step()
	}
}

// open returns nil for a file that is missing.
func (e *editor) open(name string) (file io.ReadCloser) {
	e.do(func() (err error) {
		file, err = e.sb.OpenFile(e.ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return file
}

func (e *editor) exists(name string) bool {
	file := e.open(name)
	if file != nil {
		file.Close()
	}
	return file != nil
}

func (e *editor) read(name string) (text string, exists bool) {
	file := e.open(name)
	if file == nil {
		return "", false
	}
	defer file.Close()
	var content []byte
	content, e.err = io.ReadAll(io.LimitReader(file, maxSettingBytes+1))
	if len(content) > maxSettingBytes {
		e.err = api.Errorf(sandbox.ErrInvalid, "the template's %s is over the limit of %d bytes", name, maxSettingBytes)
	}
	return string(content), true
}

func (e *editor) write(name, text string) {
	e.do(func() error { return e.sb.WriteFile(e.ctx, name, []byte(text)) })
}

func (e *editor) writeWithMode(name, text string, mode fs.FileMode) {
	e.write(name, text)
	e.do(func() error { return e.sb.Chmod(e.ctx, name, mode) })
}

func hasLine(text, prefix string) bool { return strings.Contains("\n"+text, "\n"+prefix) }

// ended gives a last line its end.
func ended(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// freeID returns the first id that is no field of any line.
func freeID(lines string) int {
	fields := strings.Split(lines, ":")
	slices.Sort(fields)
	for id := firstUserID; ; id++ {
		if _, isTaken := slices.BinarySearch(fields, fmt.Sprint(id)); !isTaken {
			return id
		}
	}
}
