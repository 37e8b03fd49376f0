package rootfs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

type nameFile struct{ name, content string }

// filesNaming lists the files of /etc that hold a hostname.
func filesNaming(hostname string) []nameFile {
	return []nameFile{
		{"hostname", hostname + "\n"},
		{"hosts", "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n127.0.1.1\t" + hostname + "\n"},
	}
}

func (p *Plan) writeHostname(top *tree, etc string) {
	for _, named := range filesNaming(cmp.Or(p.Config.Hostname, "sandbox")) {
		path := filepath.Join(etc, named.name)
		top.file(path, []byte(named.content))
		if p.Config.Renamable && top.err == nil {
			var file *os.File
			file, top.err = os.OpenFile(filepath.Join(top.root, path), os.O_WRONLY, 0)
			p.nameFiles = append(p.nameFiles, file)
		}
	}
}

// HostnameFiles returns what Rename takes, once a Renamable root is mounted. The caller closes them.
func (p *Plan) HostnameFiles() []*os.File { return p.nameFiles }

// Rename changes the hostname in a root that nothing has used yet. It writes beneath the overlay, so the new name
// shows in a read-only root too, and is no change that a snapshot would keep.
func Rename(files []*os.File, hostname string) error {
	wanted := filesNaming(hostname)
	if len(files) != len(wanted) {
		return fmt.Errorf("rename a root: got %d files, want %d", len(files), len(wanted))
	}
	for i, file := range files {
		if _, err := file.WriteAt([]byte(wanted[i].content), 0); err != nil {
			return err
		}
		if err := file.Truncate(int64(len(wanted[i].content))); err != nil {
			return err
		}
	}
	return nil
}
