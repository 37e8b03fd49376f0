package builder

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"golang.org/x/sys/unix"
)

// inspectDestination prints the ids of the owner $2, which is USER or USER:GROUP, and whether $1 is a folder.
const inspectDestination = `
user=${2%%:*}
case $user in *[!0-9]*) uid=$(id -u "$user"); gid=$(id -g "$user") ;; *) uid=$user; gid=$user ;; esac
case $2 in
  *:*[!0-9]*) gid=$(grep "^${2#*:}:" /etc/group | cut -d: -f3)
    [ -n "$gid" ] || { echo "no such group" >&2; exit 1; } ;;
  *:?*) gid=${2#*:} ;;
esac
if [ -d "$1" ]; then echo "$uid $gid true"; else echo "$uid $gid false"; fi`

// unpack reads an archive whose paths start at the root, once the folder $1 is there, for the owner $2.
const unpack = makeFolder + `make_folder "$1" "$2"; exec tar -x -p --numeric-owner -f - -C /`

// placement says where the files of a COPY go, and whose they are.
type placement struct {
	base        string // in the archive: the source, or the folder above a pattern
	isPattern   bool
	destination string
	intoFolder  bool // a source that is one file keeps its name, beneath the destination
	uid, gid    int
	mode        string // in octal; if empty, each file keeps its own
}

// copyIn has the sandbox's own tar unpack the upload, so that no link in either can lead to a file of the host.
func (j *job) copyIn(step Step) (templates.Step, error) {
	place, err := j.placementOf(step)
	if err != nil {
		return templates.Step{}, err
	}
	upload, err := j.Uploads.open(j.tenant, step.FilesHash)
	if err != nil {
		return templates.Step{}, err
	}
	defer upload.Close()
	archive, first, err := openArchive(upload)
	if err != nil {
		return templates.Step{}, invalid("the upload is no tar archive with files in it: %v", err)
	}
	folder := place.destination
	if place.isOneFile(first) && !place.intoFolder {
		folder = path.Dir(folder)
	}
	placed, sink := io.Pipe()
	rewritten := make(chan error, 1)
	go func() {
		rewritten <- place.rewrite(archive, first, newFolderWriter(tar.NewWriter(sink), folder, j.hasFolder))
		sink.Close()
	}()
	command := templates.AsRoot(unpack, folder, fmt.Sprintf("%d:%d", place.uid, place.gid))
	command.Stdin = placed
	err = j.exec(command)
	placed.Close()
	if problem := <-rewritten; problem != nil && !errors.Is(problem, io.ErrClosedPipe) {
		err = invalid("the upload cannot be copied: %v", problem)
	}
	if err != nil {
		return templates.Step{}, err
	}
	return j.saveFiles()
}

func (j *job) placementOf(step Step) (placement, error) {
	place := placement{destination: j.absolute(step.arg(1)), mode: step.arg(3)}
	place.base, place.isPattern = baseOf(step.arg(0))
	owner := cmp.Or(step.arg(2), j.recipe.UserName())
	answer, err := j.ask(templates.AsRoot(inspectDestination, place.destination, owner))
	if err != nil {
		return place, err
	}
	if _, err := fmt.Sscan(answer, &place.uid, &place.gid, &place.intoFolder); err != nil {
		return place, invalid("the template has no account %.80q", owner)
	}
	place.intoFolder = place.intoFolder || strings.HasSuffix(step.arg(1), "/")
	return place, nil
}

// baseOf cuts a source off before its first part that is a pattern.
func baseOf(source string) (base string, isPattern bool) {
	parts := strings.Split(rooted(source), "/")
	pattern := slices.IndexFunc(parts, func(part string) bool { return strings.ContainsAny(part, "*?[{") })
	if pattern < 0 {
		return rooted(source), false
	}
	return rooted(path.Join(parts[:pattern]...)), true
}

func rooted(name string) string { return path.Join("/", name) }

func openArchive(upload io.Reader) (archive *tar.Reader, first *tar.Header, err error) {
	buffered := bufio.NewReader(upload)
	upload = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		upload, err = gzip.NewReader(buffered)
		if err != nil {
			return nil, nil, err
		}
	}
	archive = tar.NewReader(upload)
	first, err = archive.Next()
	return archive, first, err
}

func (p placement) isOneFile(entry *tar.Header) bool {
	return !p.isPattern && rooted(entry.Name) == p.base && entry.Typeflag != tar.TypeDir
}

// pathOf returns where a name of the archive goes. It is empty for one that is not beneath the source.
func (p placement) pathOf(name string) string {
	rest, isBeneath := strings.CutPrefix(rooted(name), strings.TrimSuffix(p.base, "/")+"/")
	if !isBeneath || rest == "" {
		return ""
	}
	return path.Join(p.destination, rest)
}

// rewrite copies the archive from its first entry, with each file's path, owner and mode as they should be.
func (p placement) rewrite(archive *tar.Reader, entry *tar.Header, out *folderWriter) (err error) {
	for ; err == nil; entry, err = archive.Next() {
		header := p.headerFor(entry)
		if header == nil {
			continue
		}
		if len(header.Name) > unix.PathMax {
			return unix.ENAMETOOLONG
		}
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(out, archive); err != nil {
			return err
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	return out.Close()
}

// headerFor returns nil for an entry that is left out. The source folder is one, so a destination keeps its owner.
func (p placement) headerFor(entry *tar.Header) *tar.Header {
	name := p.pathOf(entry.Name)
	if p.isOneFile(entry) {
		name = p.destination
		if p.intoFolder {
			name = path.Join(name, path.Base(p.base))
		}
	}
	kinds := []byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink}
	if name == "" || !slices.Contains(kinds, entry.Typeflag) {
		return nil
	}
	header := &tar.Header{
		Typeflag: entry.Typeflag, Name: "." + name, Linkname: entry.Linkname, Size: entry.Size,
		Mode: entry.Mode, ModTime: entry.ModTime, Uid: p.uid, Gid: p.gid,
	}
	if entry.Typeflag == tar.TypeLink {
		header.Linkname = "." + p.pathOf(entry.Linkname)
	}
	if mode, err := strconv.ParseInt(p.mode, 8, 64); err == nil {
		header.Mode = mode
	}
	return header
}
