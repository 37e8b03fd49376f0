package mcpserver

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	asText   = "utf8"
	asBase64 = "base64"
	// entryOverhead is about what an entry takes in JSON besides its name and target.
	entryOverhead = 64
)

type readInput struct {
	Path   string `json:"path" jsonschema:"in /workspace, or relative to it"`
	Offset int64  `json:"offset,omitempty" jsonschema:"the byte to start at"`
}

type filePart struct {
	Content    string `json:"content"`
	Encoding   string `json:"encoding" jsonschema:"utf8, or base64 if it is not text"`
	NextOffset int64  `json:"nextOffset,omitempty" jsonschema:"where to read on from, if there is more"`

	image []mcp.Content // if the file is one
}

func (p filePart) content() []mcp.Content { return p.image }

type writeInput struct {
	Path     string `json:"path" jsonschema:"in /workspace, or relative to it"`
	Content  string `json:"content"`
	Encoding string `json:"encoding,omitempty" jsonschema:"utf8, the default, or base64"`
}

type written struct {
	Path      string `json:"path"`
	SizeBytes int    `json:"sizeBytes"`
}

type listInput struct {
	Path   string `json:"path,omitempty" jsonschema:"a folder in /workspace, or relative to it; by default /workspace"`
	Offset int    `json:"offset,omitempty" jsonschema:"how many entries to skip"`
}

type listing struct {
	Entries    []entry `json:"entries"`
	NextOffset int     `json:"nextOffset,omitempty" jsonschema:"where to list on from, if there are more"`
}

type entry struct {
	Name      string `json:"name"`
	Type      string `json:"type" jsonschema:"file, directory, symlink or other"`
	SizeBytes int64  `json:"sizeBytes"`
	Target    string `json:"target,omitempty"`
}

var errNegativeOffset = errors.New("offset is negative; start at 0")

func (s *session) addFileTools() {
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	addTool(s, &mcp.Tool{
		Name:        "read_file",
		Annotations: readOnly,
		Description: fmt.Sprintf("Read a workspace file, up to %d bytes at a time. "+
			"A PNG, JPEG, GIF or WebP file is shown as an image.", s.MaxOutput),
	}, s.readFile)
	addTool(s, &mcp.Tool{
		Name:        "write_file",
		Annotations: &mcp.ToolAnnotations{IdempotentHint: true, OpenWorldHint: new(false)},
		Description: "Create or replace a workspace file, and make the folders above it.",
	}, s.writeFile)
	addTool(s, &mcp.Tool{
		Name:        "list_files",
		Annotations: readOnly,
		Description: "List a workspace folder, in order of name.",
	}, s.listFiles)
}

// inWorkspace keeps an agent from mistaking the sandbox's files for the host's. The wall itself
// is package sandbox's, which resolves every path and link inside the sandbox.
func inWorkspace(name string) (string, error) {
	full := path.Clean(name)
	if !path.IsAbs(name) {
		full = path.Join(sandbox.Workspace, name)
	}
	if !strings.HasPrefix(full+"/", sandbox.Workspace+"/") {
		const problem = "%.200q is outside the workspace; give a path in %s, or relative to it"
		return "", fmt.Errorf(problem, name, sandbox.Workspace)
	}
	return full, nil
}

func (s *session) readFile(ctx context.Context, in readInput) (filePart, error) {
	if in.Offset < 0 {
		return filePart{}, errNegativeOffset
	}
	name, err := inWorkspace(in.Path)
	if err != nil {
		return filePart{}, err
	}
	file, err := s.service.OpenFile(ctx, s.agent, s.target, name)
	if err != nil {
		return filePart{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.NewSectionReader(file, in.Offset, int64(s.MaxOutput)+1))
	part := partOf(data, in.Offset, s.MaxOutput)
	if err == nil && in.Offset == 0 && part.Encoding == asBase64 {
		part.image, err = imageContent(file, data)
	}
	return part, err
}

// partOf encodes as much of data, which was read at offset, as fits in limit. It cuts no character in two.
func partOf(data []byte, offset int64, limit int) filePart {
	most := len(startWithin(data[:min(len(data), limit)], escapeAllowance*limit))
	end := most
	for end < len(data) && end > max(1, most-utf8.UTFMax) && !utf8.RuneStart(data[end]) {
		end--
	}
	part := filePart{Content: string(data[:end]), Encoding: asText}
	if !utf8.ValidString(part.Content) || strings.ContainsRune(part.Content, 0) {
		end = min(len(data), base64.StdEncoding.DecodedLen(limit))
		part = filePart{Content: base64.StdEncoding.EncodeToString(data[:end]), Encoding: asBase64}
	}
	if end < len(data) {
		part.NextOffset = offset + int64(end)
	}
	return part
}

func (s *session) writeFile(ctx context.Context, in writeInput) (written, error) {
	name, err := inWorkspace(in.Path)
	if err != nil {
		return written{}, err
	}
	content, err := in.decode()
	if err != nil {
		return written{}, err
	}
	err = s.service.WriteFile(ctx, s.agent, s.target, name, content)
	return written{Path: name, SizeBytes: len(content)}, err
}

func (in writeInput) decode() ([]byte, error) {
	switch strings.ToLower(in.Encoding) {
	case "", asText, "utf-8":
		return []byte(in.Content), nil
	case asBase64:
		content, err := base64.StdEncoding.DecodeString(in.Content)
		if err != nil {
			return nil, fmt.Errorf("content is not padded base64: %w", err)
		}
		return content, nil
	}
	return nil, fmt.Errorf("unknown encoding %.80q; use %s or %s", in.Encoding, asText, asBase64)
}

func (s *session) listFiles(ctx context.Context, in listInput) (listing, error) {
	if in.Offset < 0 {
		return listing{}, errNegativeOffset
	}
	name, err := inWorkspace(in.Path)
	if err != nil {
		return listing{}, err
	}
	page := listing{Entries: []entry{}}
	room := s.MaxOutput
	err = s.service.VisitDir(ctx, s.agent, s.target, name, in.Offset, func(info sandbox.FileInfo) bool {
		for _, b := range []byte(info.Name + info.Target) {
			room -= sizeInJSON(b)
		}
		room -= entryOverhead
		if room < 0 && len(page.Entries) > 0 {
			page.NextOffset = in.Offset + len(page.Entries)
			return false
		}
		page.Entries = append(page.Entries, entry{
			Name:      info.Name,
			Type:      info.Type,
			SizeBytes: info.SizeBytes,
			Target:    info.Target,
		})
		return true
	})
	return page, err
}
