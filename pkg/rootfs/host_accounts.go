package rootfs

// This file gives the default root accounts of its own, and what useradd, su and sudo need to work with them.
// Nothing here comes from the host.

const (
	hostPasswd = `root:x:0:0:root:/root:/bin/sh
nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin
`
	hostShadow = `root:*:::::::
nobody:*:::::::
`
	hostGroup = `root:x:0:
tty:x:5:
mail:x:8:
sudo:x:27:
users:x:100:
nogroup:x:65534:
`
	hostGshadow = `root:*::
tty:*::
mail:*::
sudo:*::
users:*::
nogroup:*::
`
	hostNsswitch = `passwd: files
group: files
shadow: files
hosts: files dns
protocols: files
services: files
`
	// Its last line is no comment, and is the spelling that every release of sudo reads.
	hostSudoers = `Defaults env_reset
Defaults secure_path="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
root ALL=(ALL:ALL) ALL
%sudo ALL=(ALL:ALL) ALL
#includedir /etc/sudoers.d
`
	hostProfile = `for script in /etc/profile.d/*.sh; do
	if [ -r "$script" ]; then . "$script"; fi
done
unset script
`
	pamByPassword = `auth required pam_unix.so
account required pam_unix.so
password required pam_unix.so sha512
session required pam_unix.so
`
	pamForRoot = "auth sufficient pam_rootok.so\n"
)

func writeAccounts(root *tree) {
	root.file("etc/passwd", []byte(hostPasswd))
	root.file("etc/group", []byte(hostGroup))
	root.fileWithMode("etc/shadow", []byte(hostShadow), 0o600)
	root.fileWithMode("etc/gshadow", []byte(hostGshadow), 0o600)
	root.file("etc/nsswitch.conf", []byte(hostNsswitch))
	root.file("etc/shells", []byte("/bin/sh\n/bin/bash\n/usr/bin/sh\n/usr/bin/bash\n"))
	root.fileWithMode("etc/sudoers", []byte(hostSudoers), 0o440)
	root.dir("etc/sudoers.d", 0o755)
	root.file("etc/profile", []byte(hostProfile))
	root.dir("etc/profile.d", 0o755)
	root.dir("etc/skel", 0o755)
	root.file("etc/pam.d/other", []byte(pamByPassword))
	// sudo is not among these, since it is already root when it asks.
	for _, program := range []string{"su", "su-l", "runuser", "runuser-l", "chsh", "chfn"} {
		root.file("etc/pam.d/"+program, []byte(pamForRoot+pamByPassword))
	}
}
