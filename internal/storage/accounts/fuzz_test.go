package accounts

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
)

// An account's ids are a sandbox's, and it is root only if that was asked for or a line of /etc/passwd says so.
func FuzzResolve(f *testing.F) {
	for _, user := range []string{"app", "1000:staff", ":50", "bad", "65536"} {
		f.Add(user, "app:x:1000:1000::/home/app:/bin/sh\r\n#c\nbad:x:-1:0\n", "staff:x:50:web,app\nbig:x:70000:app")
	}
	f.Fuzz(func(t *testing.T, user, passwd, groups string) {
		for id, name := range namesIn(passwd) {
			if id < 0 || id > MaxID || len(name) > maxNameBytes || strings.ContainsAny(name, ":\n\x00") {
				t.Errorf("%q names %d %q", passwd, id, name)
			}
		}
		account, err := resolve(user, passwd, groups)
		if err != nil {
			if !errors.Is(err, errkind.ErrInvalid) {
				t.Error(err)
			}
			return
		}
		ids := append([]int{account.UID}, account.Groups...)
		hasGroup := slices.Contains(account.Groups, account.GID)
		isText := !strings.ContainsAny(account.Name+account.Home+account.Shell, "\n\x00")
		if slices.Min(ids) < 0 || slices.Max(ids) > MaxID || !hasGroup || !isText || account.Home == "" {
			t.Errorf("%q is %+v", user, account)
		}
		name, _, _ := strings.Cut(user, ":")
		if number, err := strconv.ParseUint(name, 10, 32); err == nil && int(number) != account.UID {
			t.Errorf("%q is the user %d", user, account.UID)
		}
		isRoot := name == "root" || strings.Trim(name, "0") == "" || hasRootLine(passwd, name)
		if account.UID == 0 && !isRoot {
			t.Errorf("%q is root in %q", user, passwd)
		}
	})
}

func hasRootLine(passwd, name string) bool {
	return slices.ContainsFunc(strings.Split(passwd, "\n"), func(line string) bool {
		field := strings.Split(strings.TrimSpace(line), ":")
		return len(field) > 3 && field[0] == name && field[2] != "" && strings.Trim(field[2], "0") == ""
	})
}
