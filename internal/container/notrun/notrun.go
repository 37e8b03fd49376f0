// Package notrun explains why the kernel would not execute a program that is there. The kernel gives the same
// error for a missing interpreter as for a missing program. The files that it reads are a sandbox's, and hostile.
package notrun

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
)

const (
	headBytes       = 4096 // holds a script's first line, and the program headers that a linker writes
	maxInterpreters = 5    // the kernel's limit on scripts that interpret scripts
	maxFolders      = 256  // of PATH
)

// Failure is a command that the kernel refused.
type Failure struct {
	Root    confined.Root
	Dir     string // the working folder
	Path    string // the value of PATH
	Program string
	Errno   syscall.Errno
}

// Explain returns the cause and the remedy, or "" if the program is not there or it finds nothing to add.
func (f Failure) Explain() string {
	for _, name := range f.candidates() {
		entry, err := f.Root.Stat(f.absolute(name))
		if err != nil {
			continue
		}
		if f.isMissing(name) {
			return fmt.Sprintf("it is a link to %.200q, which leads to no file; install that, or mend the link",
				entry.Link)
		}
		if why := f.explainFile(name); why != "" {
			return why
		}
	}
	return ""
}

// candidates lists where the agent looked for the program.
func (f Failure) candidates() (names []string) {
	if f.Program == "" {
		return nil
	}
	if strings.Contains(f.Program, "/") {
		return []string{f.Program}
	}
	for _, dir := range strings.SplitN(f.Path, ":", maxFolders) {
		names = append(names, path.Join(dir, f.Program))
	}
	return names
}

func (f Failure) absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return f.Dir + "/" + name
}

func (f Failure) isMissing(name string) bool {
	handle, err := f.Root.Locate(f.absolute(name))
	if err == nil {
		handle.Close()
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// explainFile follows a file to its interpreter, and that to its own, until one is at fault.
func (f Failure) explainFile(name string) string {
	subject := "it"
	for depth := range maxInterpreters {
		head, executable := f.readHead(name)
		if !executable && depth > 0 && f.Errno == syscall.EACCES {
			return subject + " is not an executable file; run chmod +x on it, or name another"
		}
		if !executable {
			return ""
		}
		if loader := loaderOf(head); loader != "" && f.Errno == syscall.ENOENT && f.isMissing(loader) {
			return fmt.Sprintf("%s needs the loader %.200q, which is missing; "+
				"use a build for this image's C library, or another image", subject, loader)
		}
		name = interpreterOf(head)
		if name == "" {
			return f.explainFormat(subject, head)
		}
		subject = fmt.Sprintf("its interpreter %.200q", name)
		if !f.isMissing(name) {
			continue
		}
		if strings.HasSuffix(name, "\r") {
			return subject + " is missing: the #! line ends in a carriage return; save the script with LF line endings"
		}
		return subject + " is missing; install it in the sandbox, or change the #! line"
	}
	return ""
}

func (f Failure) explainFormat(subject string, head []byte) string {
	switch {
	case f.Errno != syscall.ENOEXEC:
		return ""
	case bytes.HasPrefix(head, []byte("\ufeff#!")):
		return "exec format error: " + subject + " has a byte-order mark before its #! line; save it without one"
	case bytes.HasPrefix(head, []byte(elfMagic)):
		return "exec format error: " + subject + " is damaged, or built for another processor; use a build for this one"
	}
	return "exec format error: " + subject + " is not a Linux program; a script needs a first line such as #!/bin/sh"
}

// readHead returns the start of a plain file, and whether anybody may execute it.
func (f Failure) readHead(name string) (head []byte, executable bool) {
	file, err := f.Root.Open(f.absolute(name))
	if err != nil {
		return nil, false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, false
	}
	head, _ = io.ReadAll(io.LimitReader(file, headBytes))
	return head, info.Mode()&0o111 != 0
}

// interpreterOf reads a #! line as the kernel does, to which a carriage return is part of a name.
func interpreterOf(head []byte) string {
	line, isScript := strings.CutPrefix(string(head), "#!")
	if !isScript {
		return ""
	}
	line = strings.TrimLeft(line, " \t")
	if end := strings.IndexAny(line, " \t\n\x00"); end >= 0 {
		return line[:end]
	}
	return line
}

const elfMagic = "\x7fELF"

// loaderOf returns the dynamic loader of a little-endian ELF program of 64 bits, if head names one.
// Package debug/elf is not meant for hostile files, and would slow the start of each command.
func loaderOf(head []byte) string {
	const (
		fileHeaderBytes    = 64
		programHeaderBytes = 56
		interpreterType    = 3
	)
	if len(head) < fileHeaderBytes || !bytes.HasPrefix(head, []byte(elfMagic+"\x02\x01")) {
		return ""
	}
	from := func(offset uint64) []byte { return head[min(offset, uint64(len(head))):] }
	headers := from(binary.LittleEndian.Uint64(head[32:]))
	for range binary.LittleEndian.Uint16(head[56:]) {
		if len(headers) < programHeaderBytes {
			break
		}
		if binary.LittleEndian.Uint32(headers) == interpreterType {
			name, _, _ := bytes.Cut(from(binary.LittleEndian.Uint64(headers[8:])), []byte{0})
			return string(name)
		}
		headers = headers[programHeaderBytes:]
	}
	return ""
}
