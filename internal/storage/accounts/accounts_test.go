package accounts

import (
	"fmt"
	"strings"
	"testing"
)

const (
	passwd = "# a:comment:1:1\nroot:x:0:0:root:/root:/bin/sh\r\n\nbroken:x:one:1::/:\nminus:x:-1:1::/:\n" +
		"app:x:1000:1001:App:/home/app:/bin/bash\r\napp:x:7:7::/second:\nshort:x:5:5\nfar:x:65536:0::/:\n" +
		"nul:x:6:6::/a\x00b:\n"
	groups = "root:x:0:\nweb:x:33:other,app\r\napps:x:34:apps\nfar:x:65536:app\nbroken:x::app\n"
)

func TestUsersResolveAsInDocker(t *testing.T) {
	for user, want := range map[string]string{
		"app":       "{app 1000 1001 [33 1001] /home/app /bin/bash}",
		"1000":      "{app 1000 1001 [33 1001] /home/app /bin/bash}",
		"app:":      "{app 1000 1001 [33 1001] /home/app /bin/bash}",
		"app:web":   "{app 1000 33 [33] /home/app /bin/bash}",
		"1234":      "{ 1234 0 [0] / }",
		"1234:4321": "{ 1234 4321 [4321] / }",
		":web":      "{root 0 33 [33] /root /bin/sh}",
		"short":     "{short 5 5 [5] / }",
	} {
		account, err := resolve(user, passwd, groups)
		if got := fmt.Sprint(account); err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", user, got, err, want)
		}
	}
	if account, err := resolve("root:root", "", ""); err != nil || account.UID != 0 || account.Home != "/root" {
		t.Errorf("root in an empty root: %v, %v", account, err)
	}
}

func TestAMalformedOrForeignAccountIsRefused(t *testing.T) {
	for user, want := range map[string]string{
		"ghost": "no user", "broken": "no user", "minus": "no user", "nul": "no user", "-1": "no user",
		"app:ghost": "no group", "app:broken": "no group",
		"far": "0 to 65535", "65536": "0 to 65535", "app:far": "0 to 65535", "4294967295": "0 to 65535",
	} {
		if account, err := resolve(user, passwd, groups); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %q", user, account, err, want)
		}
	}
}
