package eszip

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"
)

func TestDenosArchives(t *testing.T) {
	const dir = "../../../../shared/data/eszip"
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("the outside test set is absent: %v", err)
	}
	const redirected = "file:///main.ts 0 29;file:///b.ts 0 22;file:///a.ts 0 22;"
	for file, want := range map[string]string{
		"hello.eszip":              "file:///src/index.ts 0 108;file:///src/greet.ts 0 58;map[]",
		"json.eszip2":              "file:///json.ts 0 75;file:///data.json 1 5;map[]",
		"redirect.eszip2":          redirected + "map[]",
		"no_npm_packages.eszip2_1": redirected + "map[]",
		"npm_packages.eszip2_1": redirected + "map[d@5:d@5.0.0 package@^1:package@1.2.2 " +
			"package@^1.2:package@1.2.2]",
		"npm_packages_invalid_1.eszip2_1": "invalid eszip v2.1 npm snapshot hash",
		"wasm.eszip2_3":                   "file:///wasm.ts 0 59;file:///math.wasm 4 318;map[]",
	} {
		data, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			t.Fatal(err)
		}
		container, err := ParseBundle(data)
		got := fmt.Sprint(err)
		if err == nil {
			archive := container.Archive
			got = ""
			for _, entry := range archive.Entries {
				module, _ := archive.Module(entry.Specifier)
				got += fmt.Sprintf("%s %d %d;", entry.Specifier, module.Type, len(module.Source))
			}
			got += fmt.Sprint(archive.NPMRoots)
		}
		if !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %s, want %s", file, got, want)
		}
	}
}

func sample() *Container {
	archive := &Archive{NPMRoots: map[string]string{}}
	archive.Add(Entry{Specifier: "file:///empty.js"})
	archive.Add(Entry{Specifier: "file:///a.js", Source: []byte("a()"), SourceMap: []byte("{}")})
	archive.Add(Entry{Specifier: "file:///b.js", Redirect: "file:///a.js"})
	archive.Add(Entry{Specifier: "file:///loop.js", Redirect: "file:///loop.js"})
	archive.Add(Entry{Specifier: "file:///c.wasm", Type: Wasm, Source: []byte{0}})
	return &Container{
		V8Version: "13",
		Archive:   archive,
		ESZIPSize: len(archive.Encode()),
		Manifest:  []byte("{}"),
		Routes: []Route{
			{Asset: true, Path: "/a", Methods: []string{"GET"}, AssetDir: "a"}, {Path: "/*", Entrypoint: "a.js"},
		},
	}
}

func TestRoundTrip(t *testing.T) {
	got, err := ParseBundle(sample().Encode())
	if err != nil || !reflect.DeepEqual(got, sample()) {
		t.Fatalf("got %+v, %v", got, err)
	}
	if module, _ := got.Archive.Module("file:///b.js"); string(module.Source) != "a()" {
		t.Errorf("the redirect leads to %+v", module)
	}
	if _, found := got.Archive.Module("file:///loop.js"); found {
		t.Error("a loop was found")
	}
}

func TestEveryCutAndEveryChangedByteIsNoticed(t *testing.T) {
	bare := sample().Archive.Encode()
	for _, whole := range [][]byte{bare, sample().Encode()} {
		for size := range len(whole) {
			_, err := ParseBundle(whole[:size])
			if err == nil || !strings.HasPrefix(err.Error(), "at byte ") ||
				size > 4 && !strings.Contains(err.Error(), "cut off") {
				t.Errorf("cut at %d: %v", size, err)
			}
		}
	}
	const options = 16 // changing them can turn the checksums off
	for at := options; at < len(bare); at++ {
		changed := bytes.Clone(bare)
		changed[at] ^= 1
		if _, err := ParseBundle(changed); err == nil {
			t.Errorf("a change of byte %d passed", at)
		}
	}
}

// byHand lays out a version 2.2 archive whose modules each claim the source "x" at offset 0.
func byHand(options string, digest func(string) string, specifiers ...string) []byte {
	size := func(text string) string { return string(appendU32(nil, len(text))) }
	section := func(text string) string { return size(text) + text + digest(text) }
	header := ""
	for _, specifier := range specifiers {
		header += size(specifier) + specifier + "\x00" + size("") + size("x") + size("") + size("") + "\x00"
	}
	sources := "x" + digest("x")
	return []byte("ESZIP2.2" + section(options) + section(header) + section("") + size(sources) + sources + size(""))
}

func TestOptionsAndOffsets(t *testing.T) {
	xxh := func(text string) string { return string(binary.BigEndian.AppendUint64(nil, xxh3.HashString(text))) }
	fixed := func(digest string) func(string) string { return func(string) string { return digest } }
	for _, c := range []struct {
		data []byte
		want string
	}{
		{byHand("", fixed(""), "a"), "<nil>"},
		{byHand("\x00\x02\x09\x09", xxh, "a"), "<nil>"},
		{byHand("\x00\x07\x01\x03", fixed("abc"), "a"), "<nil>"},
		{byHand("\x00\x07", fixed(""), "a"), "invalid eszip v2.2 options header: checksum 7"},
		{byHand("\x00", fixed(""), "a"), "invalid eszip v2.2 options header: its length is odd"},
		{byHand("\x00\x02", fixed("12345678"), "a"), "invalid eszip v2.2 options header hash"},
		{byHand("", fixed(""), "a", "b"), "invalid eszip v2 source offset (0)"},
		{byHand("", fixed(""), "\xff"), "specifier is not UTF-8"},
		{byHand("", fixed(""), strings.Repeat("a", maxSpecifierBytes+1)), "a specifier is longer than the limit"},
		{append(byHand("", fixed(""), "a"), 0), "1 bytes follow its end"},
		{[]byte("ESZIP2.4"), "at byte 0: invalid eszip v2: this nativesandbox reads ESZIP 2 to 2.3"},
		{[]byte("export default 1"), "neither a Thunder bundle nor an ESZIP"},
	} {
		if _, err := ParseBundle(c.data); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q: got %v, want %s", c.data, err, c.want)
		}
	}
}

func TestSnapshotRunsItsFallback(t *testing.T) {
	field := func(data string) string {
		return string(binary.LittleEndian.AppendUint64(nil, uint64(len(data)))) + data
	}
	start := "\x01\x00\x00\x00" + field("13") + field("code cache")
	got, err := ParseBundle([]byte(start + "\x01" + field(string(sample().Archive.Encode())) + "\x00\x00"))
	if err != nil || !got.Snapshot || !reflect.DeepEqual(got.Archive, sample().Archive) {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = ParseBundle([]byte(start + "\x00\x00\x00"))
	if err == nil || !strings.Contains(err.Error(), "no ESZIP") {
		t.Errorf("without a fallback: %v", err)
	}
}

func FuzzParseBundle(f *testing.F) {
	f.Add(sample().Encode())
	f.Add(byHand("", func(string) string { return "" }, "file:///a.js"))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := ParseBundle(data)
		if err != nil {
			return
		}
		second, err := ParseBundle(first.Encode())
		if err != nil || !bytes.Equal(first.Encode(), second.Encode()) {
			t.Errorf("it does not survive writing: %v", err)
		}
	})
}
