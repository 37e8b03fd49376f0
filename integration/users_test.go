//go:build integration

package integration

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

const (
	// privileges prints the effective and the bounding capabilities, and whether no new ones can be gained.
	privileges = `echo $(awk '/^(CapEff|CapBnd|NoNewPrivs)/ { print substr($2, length($2) > 8 ? 9 : 1) }' \
		/proc/self/status)`
	defaults = "a00405fb a00405fb 0"
	none     = "00000000 00000000 1"

	addSudoer = `useradd -m -G users dev; echo "dev ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/dev`
)

func requirePrograms(t *testing.T, paths ...string) {
	for _, path := range paths {
		_, err := exec.LookPath(path)
		require(t, err == nil, "%s", path)
	}
}

func TestCapabilitiesFollowMeetOrExceed(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	for _, step := range []struct{ flags, action, want string }{
		{"--network none", "created", defaults},
		{"--cap-add CHOWN", "reused", defaults},
		{"--cap-drop net_raw,MKNOD", "reused", defaults},
		{"--cap-drop cap_chown", "rebuilt", "a00405fa a00405fa 0"},
		{"--cap-drop all", "rebuilt", none},
		{"", "reused", none},
		{"--cap-add KILL", "rebuilt", "00000020 00000020 1"},
		{"--cap-drop ALL", "rebuilt", none},
		{"--cap-drop ALL --cap-add ALL", "rebuilt", "a00405fb a00405fb 1"},
		{"--cap-drop none", "rebuilt", defaults},
		{"--cap-add none", "rebuilt", none},
		{"--cap-drop none --mount " + t.TempDir() + ":/data:ro", "rebuilt", defaults},
		{"--cap-add SETFCAP --mount " + t.TempDir() + ":/data", "rebuilt", "200405fb 200405fb 0"},
	} {
		expect(t, "the action of "+step.flags, h.create("box", strings.Fields(step.flags)...).Action, step.action)
		expect(t, "privileges after "+step.flags, h.sh("box", privileges), step.want)
	}
	h.fails(2, "cannot be dropped", "create", "box", "--cap-drop", "SETUDI")
	h.fails(2, "cannot be added", "create", "box", "--cap-add", "NET_RAW")
}

func TestAWorkerHasNoPrivilegeInAnySandbox(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	file := t.TempDir() + "/wait.js"
	succeed(t, os.WriteFile(file, []byte(`console.log("ready"); setTimeout(() => {}, 20000)`), 0o644))
	script := h.background("js", "--sandbox", "box", file)
	ofWorker := strings.Replace(privileges, "/self/", "/$(pgrep -f '[n]ativesandbox-worker')/", 1)
	expect(t, "its privileges", h.sh("box", ofWorker), none)
	h.ok("stop", "box")
	script.wait()
}

func TestKernelACommandRunsAsAnyUser(t *testing.T) {
	t.Parallel()
	h := newHostWithUsers(t)
	h.create("box", "--network", "none")
	h.sh("box", "useradd -m -G users,mail dev")
	const who = `echo $(id -u) $(id -G) $HOME >/dev/stdout`
	for user, want := range map[string]string{
		"dev": "1000 1000 8 100 /home/dev", "1000:tty": "1000 5 /home/dev", "4321": "4321 0 /", "root": "0 0 /root",
	} {
		expect(t, user, h.ok("exec", "-u", user, "box", "sh", "-c", who), want)
	}
	expect(t, "privileges", h.ok("exec", "-u", "dev", "box", "sh", "-c", privileges), "00000000 a00405fb 0")
	expect(t, "its own HOME", h.ok("exec", "-u", "dev", "-e", "HOME=/x", "box", "printenv", "HOME"), "/x")
	expect(t, "on terminals", h.ok("exec", "-t", "-u", "dev", "box", "sh", "-c",
		`script -qc 'stat -c %U $(tty) >$HOME/inner' /dev/null; echo $(cat ~/inner) $(stat -c %U $(tty)) >/dev/stderr`),
		"dev dev")
	id := h.ok("exec", "-d", "-u", "dev", "box", "sh", "-c", "id -un >/dev/stdout")
	expect(t, "detached", h.ok("logs", "-f", "box", id), "dev")
	expect(t, "run", h.ok("run", "--network", "none", "--cap-drop", "ALL", "-u", "nobody", "id", "-u"), "65534")
	h.fails(125, `no user "ghost"`, "exec", "-u", "ghost", "box", "true")
	h.fails(125, "0 to 65535", "exec", "-u", "65536", "box", "true")
}

func TestHostileAccountsNeitherHangNorLeadOut(t *testing.T) {
	t.Parallel()
	h := newHostWithUsers(t)
	h.create("box", "--network", "none")
	outside := t.TempDir() + "/passwd"
	succeed(t, os.WriteFile(outside, []byte("dev:x:1:1::/:\n"), 0o644))
	for plant, want := range map[string]string{
		"mkfifo passwd":                      "not a plain file",
		"ln -s /dev/zero passwd":             "not a plain file",
		"truncate -s 1T passwd":              "over the limit",
		"ln -s " + outside + " passwd":       "no user",
		"echo dev:x:65536:65536::/: >passwd": "0 to 65535",
	} {
		h.sh("box", "cd /etc; rm passwd; "+plant)
		h.fails(125, want, "exec", "-u", "dev", "box", "true")
	}
}

func TestKernelRootHasItsPowersOverTheSandbox(t *testing.T) {
	t.Parallel()
	h := newHostWithUsers(t)
	requirePrograms(t, "/usr/bin/sudo")
	h.create("box", "--network", "none")
	for script, want := range map[string]string{
		`echo text >f; tar cf a.tar --owner 1234 --group 1234 --mode 0 f; rm f; tar xf a.tar
			echo $(stat -c %u:%g f) $(cat f)`: "1234:1234 text",
		`su nobody -s /bin/sh -c "id -u"`:                               "65534",
		`setpriv --reuid 65534 --regid 65534 --clear-groups id -u`:      "65534",
		`useradd -m other; stat -c %U /home/other`:                      "other",
		`chroot / true; setpriv --reuid 9 sleep 200 & kill $!; echo $?`: "0",
		`cp /usr/bin/id .; chmod u+s id; setpriv --reuid 9 ./id -u`:     "0",
	} {
		expect(t, script, h.ok("exec", "box", "sh", "-ec", script), want)
	}
	h.sh("box", addSudoer+"; chmod 777 /usr/local/bin; useradd -G sudo admin; echo admin:word | chpasswd")
	expect(t, "sudo", h.ok("exec", "-u", "dev", "box", "sh", "-ec",
		"touch /usr/local/bin/tool; sudo id -u; sudo su nobody -s /bin/sh -c 'id -u'; "+
			"echo word | su admin -c 'id -un'"),
		"0\n65534\nadmin")
	expect(t, "sudo by password", h.ok("exec", "-u", "admin", "box", "sh", "-ec",
		"if sudo -n true || echo wrong | sudo -S true; then exit 1; fi; echo word | sudo -S id -u"), "0")
	h.create("box", "--cap-drop", "ALL")
	h.fails(1, "no new privileges", "exec", "-u", "dev", "box", "sudo", "true")
}

func TestKernelRootCannotReachTheAgentOrLiftAWall(t *testing.T) {
	t.Parallel()
	h := newHostWithUsers(t)
	dir := t.TempDir()
	h.create("box", "--network", "none", "--mount", dir+":/data:ro")
	agent := h.inspect("box").AgentPID
	const attempts = `
		try() { if sh -c "$1" >/dev/null 2>&1; then echo "$1"; fi; }
		for thread in $(ls /proc/1/task); do
			try "prlimit --pid $thread --nofile=3"
			try "renice -n 19 -p $thread"
			try "taskset -p 1 $thread"
			try "head -c 0 /proc/$thread/mem"
			kill -KILL $thread; kill -STOP $thread; kill -SEGV $thread
		done 2>/dev/null
		try 'readlink /proc/1/fd/4'
		chmod 0 /dev/pts/ptmx 2>/dev/null
		try 'for file in /proc/meminfo /sys/devices/system/cpu/online; do echo >$file && exit; done; false'
		try 'for file in $(find /sys/fs/cgroup -name pids.max); do echo 9999 >$file && exit; done; false'
		try 'touch /data/file'
		try 'mount -o remount,rw /data'
		try 'umount -l /data'
		try 'mknod /tmp/disk b 8 0'
		try 'ip link add made type dummy'
		try 'ip link set lo down'
		try 'nft flush ruleset'`
	expect(t, "what got through", h.sh("box", attempts), "")
	if os.Geteuid() == 0 {
		expect(t, "with the agent's own ids", h.ok("exec", "box",
			"setpriv", "--reuid", "65536", "--regid", "65536", "--clear-groups", "sh", "-c", attempts), "")
	}
	expect(t, "the agent afterwards", h.exec("--timeout", "100ms", "box", "sleep", "200").Reason, "timeout")
	h.ok("exec", "-t", "box", "true")
	expect(t, "its pid", h.inspect("box").AgentPID, agent)
}

func TestASetIDFileOfASandboxHasNoForceOnTheHost(t *testing.T) {
	t.Parallel()
	require(t, os.Geteuid() == 0, "root")
	requirePrograms(t, "/usr/sbin/setcap")
	h := newHost(t)
	hostShell(t, `mkdir -m 755 "$1"; chmod 755 "$1/.." "$1/../.."`, h.root) // as a careless operator would
	h.create("box", "--network", "none")
	h.sh("box", `for dir in /workspace /srv; do
		cp /usr/bin/id $dir/id; chmod 6755 $dir/id; cp /usr/bin/cat $dir/cat; setcap cap_dac_override=ep $dir/cat
	done`)
	out := t.TempDir()
	h.ok("cp", "-a", "box:/workspace/.", out)
	expect(t, "copies with a privilege", hostShell(t, `find "$1" -perm /6000; getcap -r "$1"`, out), "")
	const reachable = `for file in $(find "$1" -type f \( -perm /6000 -o -name cat \)); do
		setpriv --reuid 65534 --regid 65534 --clear-groups test -e $file && echo reachable || echo closed
	done | sort -u`
	expect(t, "in the state folder", hostShell(t, reachable, h.root), "closed")
	// Even a user who is handed the file gains nothing by it.
	const handed = `exec 3<"$1/cat"; setpriv --reuid 65534 --regid 65534 --clear-groups /dev/fd/3 /proc/self/status |
		awk '/CapEff/ { print $2 }'`
	expect(t, "capabilities", hostShell(t, handed, h.inspect("box").Workspace), "0000000000000000")
}
