package rootfs

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

const maxRefBytes = 4096

// parseRef returns where an image is, and the one spelling by which the store knows it.
func parseRef(ref string) (source pullproto.Source, name string, err error) {
	if len(ref) > maxRefBytes || strings.ContainsRune(ref, 0) {
		return source, "", errorOf(ErrInvalid, "an image's name has at most %d bytes, and no NUL", maxRefBytes)
	}
	transport, rest, _ := strings.Cut(ref, ":")
	if transport != pullproto.Layout && transport != pullproto.DockerArchive || !strings.Contains(ref, ":") {
		if strings.HasPrefix(ref, "/") || strings.HasPrefix(ref, ".") {
			return source, "", errorOf(ErrInvalid, "image %q is a path; write oci:PATH for a layout folder, "+
				"or docker-archive:PATH for a file from `docker save`", ref)
		}
		name = registryName(strings.TrimPrefix(strings.TrimSpace(ref), "docker://"))
		return pullproto.Source{Transport: pullproto.Registry, Location: name}, name, nil
	}
	path, tag := splitTag(rest)
	if path == "" {
		return source, "", errorOf(ErrInvalid, "image %q has no path; write %s:PATH", ref, transport)
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return source, "", err
	}
	name = strings.TrimSuffix(transport+":"+path+":"+tag, ":")
	return pullproto.Source{Transport: transport, Location: path, Tag: tag}, name, nil
}

// splitTag takes the longest path that exists, as both a path and a tag may hold colons.
func splitTag(text string) (path, tag string) {
	for end := len(text); end > 0; end = strings.LastIndex(text[:end], ":") {
		if _, err := os.Stat(text[:end]); err == nil {
			return text[:end], strings.TrimPrefix(text[end:], ":")
		}
	}
	path, tag, _ = strings.Cut(text, ":")
	return path, tag
}

// registryName spells a reference as Docker prints it: with a tag, and without Docker Hub's prefixes.
func registryName(ref string) string {
	for _, hub := range []string{"docker.io/", "index.docker.io/"} {
		if rest, ok := strings.CutPrefix(ref, hub); ok {
			// Without the prefix, a first part that looks like a host would be taken for one.
			first, _, nested := strings.Cut(rest, "/")
			if !nested || !strings.ContainsAny(first, ".:") && first != "localhost" {
				ref = rest
			}
			break
		}
	}
	rest, ok := strings.CutPrefix(ref, "library/")
	if ok && !strings.Contains(rest, "/") {
		ref = rest
	}
	if !strings.ContainsAny(ref[strings.LastIndex(ref, "/")+1:], ":@") {
		ref += ":latest"
	}
	return ref
}

// digestHex returns the hex of a well-formed digest, which is safe in a path.
func digestHex(digest string) (string, bool) {
	hex, ok := strings.CutPrefix(digest, "sha256:")
	return hex, ok && len(hex) == 64 && strings.Trim(hex, "0123456789abcdef") == ""
}
