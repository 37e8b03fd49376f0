//go:build integration

package integration

import (
	"strings"
	"testing"
)

func TestAProgramThatCannotStartNamesWhatItLacks(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	h.sh("box", `printf '#!/bin/sh\r\necho hello\r\n' >crlf.sh
		printf '#! /opt/none -x\n' >/usr/local/bin/on-path
		printf '#!/usr/local/bin/on-path\n' >nested
		printf '\357\273\277#!/bin/sh\n' >marked
		printf '#!/etc/passwd\n' >denied
		echo true >bare
		LC_ALL=C sed 's,/ld-linux,/no-linux,' /bin/true >foreign
		chmod +x * /usr/local/bin/on-path
		ln -s gone dangling`)
	for _, test := range []struct {
		program string
		code    int
		want    string
	}{
		{"./crlf.sh", 127, `interpreter "/bin/sh\r" is missing: the #! line ends in a carriage return`},
		{"on-path", 127, `interpreter "/opt/none" is missing`},
		{"./nested", 127, `interpreter "/opt/none" is missing`},
		{"./foreign", 127, "/no-linux"},
		{"./dangling", 127, `a link to "gone"`},
		{"./marked", 126, "byte-order mark"},
		{"./denied", 126, `interpreter "/etc/passwd" is not an executable`},
		{"./bare", 126, "#!/bin/sh"},
	} {
		if r := h.fails(test.code, test.want, "exec", "box", test.program); strings.Contains(r.stderr, "not found") {
			t.Error(r)
		}
	}
	h.fails(127, "command not found", "exec", "box", "./absent")
}

func TestBytesThatAreNotUTF8ArriveWholeOrAreRefused(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	const variable = "V=caf\xe9"
	h.create("box", "--network", "none")
	expect(t, "a command's", h.ok("exec", "--env", variable, "box", "printenv", "V"), "caf\xe9")
	expect(t, "by the short flag", h.ok("exec", "-e", variable, "-e", "W= a,b", "box", "printenv", "V", "W"),
		"caf\xe9\n a,b")
	h.ok("exec", "box", "mkdir", "caf\xe9")
	expect(t, "a folder", h.ok("exec", "--workdir", "caf\xe9", "box", "pwd"), "/workspace/caf\xe9")
	const refusal = `variable "V" is not UTF-8`
	h.fails(2, refusal, "create", "other", "--network", "none", "--env", variable)
	h.fails(2, refusal, "update", "box", "--env", variable)
	r := h.run("run", "--network", "none", "--env", variable, "printenv", "V")
	if r.stdout != "caf\xe9\n" && !strings.Contains(r.stderr, refusal) {
		t.Error(r)
	}
}

func TestACommandMayTurnOffItsAddressRandomisation(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	const stack = "setarch -R grep stack /proc/self/maps"
	expect(t, "the stack's address", h.sh("box", stack), h.sh("box", stack))
	h.fails(1, "not permitted", "exec", "box", "setarch", "--read-implies-exec", "true")

	// A worker's sandbox has no programs, so this one borrows some.
	h.create("empty", "--image", "scratch", "--network", "none", "--mount", "/bin/busybox:/busybox:ro")
	h.fails(1, "not permitted", "exec", "empty", "/busybox", "linux64", "-R", "/busybox", "true")
}
