package eszip

import (
	"bytes"
	"encoding/binary"
)

const (
	formatESZIP    = 0
	formatSnapshot = 1
)

// Container is Thunder's bundle file.
type Container struct {
	// Snapshot says that the file also had a V8 code cache, which is never used: V8 trusts what is in one.
	Snapshot  bool
	V8Version string
	Archive   *Archive
	ESZIPSize int    // set by ParseBundle
	Manifest  []byte // nil if there is none
	Routes    []Route
}

// Route is a manifest's route as Thunder stores it beside the manifest, in the order that they are tried.
type Route struct {
	Asset                bool
	Path                 string
	Methods              []string
	Entrypoint, AssetDir string
}

// IsBundle says whether a file starts as a container or an ESZIP does. No source text starts so.
func IsBundle(start []byte) bool {
	return isBare(start) || len(start) >= 4 && binary.LittleEndian.Uint32(start) <= formatSnapshot
}

func isBare(data []byte) bool {
	return bytes.HasPrefix(data, []byte("ESZIP")) && (len(data) < 8 || string(data[5:8]) == "_V2" || data[6] == '.')
}

// ParseBundle reads a container, or a bare ESZIP as a container with nothing else.
func ParseBundle(data []byte) (*Container, error) {
	var err error
	file := &cursor{data: data, format: "invalid bundle", err: &err}
	container := &Container{}
	payload := file
	if !IsBundle(data) && len(data) >= 4 {
		file.failf("this is neither a Thunder bundle nor an ESZIP; make one with `nativesandbox bundle`")
	} else if !isBare(data) {
		payload = container.read(file)
	}
	container.ESZIPSize = len(payload.data)
	container.Archive = parse(payload)
	if err != nil {
		return nil, err
	}
	return container, nil
}

// read returns the ESZIP.
func (c *Container) read(file *cursor) *cursor {
	c.Snapshot = file.u32le("format") == formatSnapshot
	c.V8Version = file.bincodeText("V8 version")
	payload := file.part(file.u64le("payload length"), "payload")
	if file.present("fallback ESZIP") {
		if fallback := file.part(file.u64le("fallback ESZIP length"), "fallback ESZIP"); c.Snapshot {
			payload = fallback
		}
	} else if c.Snapshot {
		file.failf("the bundle has a snapshot but no ESZIP; make it again with --format eszip")
	}
	if file.present("manifest") {
		c.Manifest = []byte(file.bincodeText("manifest"))
	}
	if file.present("routes") {
		file.u64le("build time")
		file.list("routes", func() { c.Routes = append(c.Routes, readRoute(file)) })
	}
	file.end()
	return payload
}

func readRoute(file *cursor) Route {
	route := Route{Asset: file.u32le("route kind") == 1, Path: file.bincodeText("route path")}
	file.list("methods", func() { route.Methods = append(route.Methods, file.bincodeText("method")) })
	for _, field := range []*string{&route.Entrypoint, &route.AssetDir} {
		if file.present("route target") {
			*field = file.bincodeText("route target")
		}
	}
	file.u32le("route rank")
	return route
}

func (c *cursor) bincodeText(field string) string { return c.text(c.u64le(field+" length"), field) }

func (c *cursor) present(field string) bool {
	tag := c.u8(field)
	if tag > 1 {
		c.failf("%s: %s is marked %d, not 0 or 1", c.format, field, tag)
	}
	return tag == 1
}

func (c *cursor) list(field string, readItem func()) {
	count := c.u64le(field + " count")
	if count > MaxEntries {
		c.failf("%s: it has more than the limit of %d %s", c.format, MaxEntries, field)
	}
	for ; count > 0 && *c.err == nil; count-- {
		readItem()
	}
}

// Encode writes a container of the ESZIP format. Its build time is 0, so the same sources give the same bytes.
func (c *Container) Encode() []byte {
	order := binary.LittleEndian
	out := order.AppendUint32(nil, formatESZIP)
	put := func(field []byte) { out = append(order.AppendUint64(out, uint64(len(field))), field...) }
	putOptional := func(field []byte) {
		out = append(out, bit(len(field) > 0))
		if len(field) > 0 {
			put(field)
		}
	}
	put([]byte(c.V8Version))
	put(c.Archive.Encode())
	putOptional(nil)
	putOptional(c.Manifest)
	out = append(out, bit(c.Routes != nil))
	if c.Routes == nil {
		return out
	}
	out = order.AppendUint64(order.AppendUint64(out, 0), uint64(len(c.Routes)))
	for i, route := range c.Routes {
		out = order.AppendUint32(out, uint32(bit(route.Asset)))
		put([]byte(route.Path))
		out = order.AppendUint64(out, uint64(len(route.Methods)))
		for _, method := range route.Methods {
			put([]byte(method))
		}
		putOptional([]byte(route.Entrypoint))
		putOptional([]byte(route.AssetDir))
		out = order.AppendUint32(out, uint32(i+1))
	}
	return out
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
