package envd

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// user is the account that a request acts for. It runs commands and owns new files, and limits no file call.
type user struct {
	name    string // as a Command takes it
	account sandbox.Account
	dir     string // the template's, or empty
	files   api.Files
}

// caller returns the user of a call, whose name is in its Basic authorization.
func (h *Handler) caller(ctx context.Context) (user, error) {
	name, _, _ := visitOf(ctx).request.BasicAuth()
	return h.lookUpUser(ctx, name)
}

// lookUpUser takes no name for the template's user.
func (h *Handler) lookUpUser(ctx context.Context, asked string) (user, error) {
	sb := visitOf(ctx)
	name := cmp.Or(asked, sb.User)
	account, err := inTurn(ctx, h.budgets.lookups, func() (sandbox.Account, error) {
		return h.service.LookUpUser(ctx, sb.Who, sb.Target, name)
	})
	isNameless := err == nil && asked != "" && account.Name == "" // a number that /etc/passwd lacks
	if isNameless || errors.Is(err, sandbox.ErrInvalid) {
		return user{}, failf(connect.CodeUnauthenticated, "invalid username: the sandbox has no user %.80q", name)
	}
	return user{name: name, account: account, dir: sb.Dir, files: h.service.Files(sb.Who, sb.Target, name)}, err
}

// resolve makes a path absolute. One that is relative or starts with ~ is in the user's home.
func (u user) resolve(name string) string {
	name = cmp.Or(name, u.dir)
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = name[1:]
	}
	return path.Join("/", u.account.Home, name)
}
