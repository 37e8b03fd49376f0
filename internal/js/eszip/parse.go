package eszip

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"
)

type parser struct {
	*cursor
	checksum, digestSize uint64

	entries       []*Entry
	sources, maps []item
	npmRoots      map[string]uint64
}

// item is where a source or a source map is stored.
type item struct {
	offset, length uint64
	specifier      string
	into           *[]byte
}

// parse reads an archive of version 2, 2.1, 2.2 or 2.3, and checks its checksums.
func parse(file *cursor) *Archive {
	file.format = "invalid eszip v2 header"
	p := &parser{cursor: file, checksum: checksumSHA256, digestSize: sha256.Size, npmRoots: map[string]uint64{}}
	start := *file
	minor := slices.Index([]string{"ESZIP_V2", "ESZIP2.1", "ESZIP2.2", "ESZIP2.3"}, string(p.take(8, "magic")))
	if minor < 0 {
		start.failf(
			"invalid eszip v2: this nativesandbox reads ESZIP 2 to 2.3, and the file starts with %.8q",
			start.data,
		)
	}
	if minor >= 2 {
		p.readOptions()
	}
	p.readHeader(p.section("module header", "invalid eszip v2 header hash"))
	archive := &Archive{}
	if minor >= 1 {
		archive.NPMRoots = p.readPackages(p.section("npm section", "invalid eszip v2.1 npm snapshot hash"))
	} else if len(p.npmRoots) > 0 {
		p.failf("%s: version 2 has no npm packages", p.format)
	}
	p.readItems(p.sources, "sources")
	p.readItems(p.maps, "source maps")
	p.end()
	for _, entry := range p.entries {
		archive.Add(*entry)
	}
	return archive
}

func (p *parser) readOptions() {
	options := p.part(p.u32be("options length"), "options")
	if len(options.data)%2 != 0 {
		options.failf("invalid eszip v2.2 options header: its length is odd")
	}
	given := map[byte]uint64{}
	for i := 0; i+1 < len(options.data); i += 2 {
		given[options.data[i]] = uint64(options.data[i+1])
	}
	p.checksum = given[optionChecksum]
	size, known := map[uint64]uint64{checksumNone: 0, checksumSHA256: sha256.Size, checksumXXH3: 8}[p.checksum]
	if override, ok := given[optionDigestSize]; ok {
		size = override
		known = true
	}
	p.digestSize = size
	if !known {
		options.failf("invalid eszip v2.2 options header: checksum %d is unknown, and has no size", p.checksum)
	}
	if !p.intact(p.cursor, options.data) {
		options.failf("invalid eszip v2.2 options header hash")
	}
}

// intact reads a digest, and says whether it is that of content. One of an unknown kind passes.
func (p *parser) intact(from *cursor, content []byte) bool {
	stored := from.take(p.digestSize, "checksum")
	switch p.checksum {
	case checksumSHA256:
		digest := sha256.Sum256(content)
		return bytes.Equal(stored, digest[:])
	case checksumXXH3:
		return bytes.Equal(stored, binary.BigEndian.AppendUint64(nil, xxh3.Hash(content)))
	}
	return true
}

func (p *parser) section(name, damaged string) *cursor {
	section := p.part(p.u32be(name+" length"), name)
	if !p.intact(p.cursor, section.data) {
		section.failf("%s", damaged)
	}
	return section
}

func (p *parser) readHeader(header *cursor) {
	for count := 1; header.more(); count++ {
		if count > MaxEntries {
			header.failf("the archive has more than the limit of %d entries", MaxEntries)
		}
		entry := &Entry{Specifier: header.specifier()}
		switch kind := header.u8("entry kind"); kind {
		case kindModule:
			p.sources = append(
				p.sources,
				item{header.u32be("source offset"), header.u32be("source length"), entry.Specifier, &entry.Source},
			)
			p.maps = append(
				p.maps,
				item{
					header.u32be("source map offset"),
					header.u32be("source map length"),
					entry.Specifier,
					&entry.SourceMap,
				},
			)
			entry.Type = Type(header.u8("module type"))
			if entry.Type > Wasm {
				header.failf("%s: module type %d is unknown", p.format, entry.Type)
			}
		case kindRedirect:
			entry.Redirect = header.specifier()
			if entry.Redirect == "" {
				header.failf("%s: a redirect has no target", p.format)
			}
		case kindNPMRoot:
			p.npmRoots[entry.Specifier] = header.u32be("package index")
			continue
		default:
			header.failf("%s: entry kind %d is unknown", p.format, kind)
		}
		p.entries = append(p.entries, entry)
	}
}

func (c *cursor) specifier() string {
	size := c.u32be("specifier length")
	if size > maxSpecifierBytes {
		c.failf("a specifier is longer than the limit of %d bytes", maxSpecifierBytes)
	}
	return c.text(size, "specifier")
}

func (p *parser) readPackages(section *cursor) map[string]string {
	var ids []string
	var needed uint64 // how many packages the indexes imply
	for section.more() {
		ids = append(ids, section.text(section.u32be("package id length"), "package id"))
		if len(ids) > MaxEntries {
			section.failf("the archive has more than the limit of %d packages", MaxEntries)
		}
		for count := section.u32be("dependency count"); count > 0 && *p.err == nil; count-- {
			section.text(section.u32be("dependency name length"), "dependency name")
			needed = max(needed, section.u32be("package index")+1)
		}
	}
	for _, index := range p.npmRoots {
		needed = max(needed, index+1)
	}
	if needed > uint64(len(ids)) {
		section.failf("invalid eszip v2.1 npm snapshot: there is no package %d", needed-1)
		return nil
	}
	roots := map[string]string{}
	for requirement, index := range p.npmRoots {
		roots[requirement] = ids[index]
	}
	return roots
}

// readItems needs them back to back, so that a small file cannot stand for a huge program.
func (p *parser) readItems(items []item, name string) {
	part := p.part(p.u32be(name+" length"), name)
	start := part.offset
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(a.offset, b.offset) })
	for _, item := range items {
		if item.offset == 0 && item.length == 0 {
			continue
		}
		if item.offset != uint64(part.offset-start) {
			part.failf("invalid eszip v2 source offset (%d)", item.offset)
		}
		content := part.part(item.length, "source")
		*item.into = content.data
		if !p.intact(part, content.data) {
			content.failf("invalid eszip v2 source hash (specifier %s)", item.specifier)
		}
	}
	if part.more() {
		part.failf("invalid eszip v2 source offset (%d)", part.offset-start)
	}
}
