package function

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	_ "github.com/nativesandbox/nativesandbox/internal/js/bundle/bundletest" // bundles without the helper
	"github.com/nativesandbox/nativesandbox/internal/js/eszip"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shop returns a copy of testdata/shop with one change to its manifest.
func shop(t *testing.T, from, to string) string {
	dir := filepath.Join(t.TempDir(), "my shop")
	check(t, os.CopyFS(dir, os.DirFS("testdata/shop")))
	file := filepath.Join(dir, "manifest.json")
	check(t, os.WriteFile(file, bytes.Replace(must(os.ReadFile(file)), []byte(from), []byte(to), 1), 0o644))
	return dir
}

func names(f *Function) string { return strings.Join(slices.Sorted(maps.Keys(f.Program.Files)), " ") }

func checkShop(t *testing.T, f *Function) {
	t.Helper()
	if f.Name != "shop" || *f.Manifest.Resources.MaxHeapMiB != 256 ||
		names(f) != "api/item.ts index.ts public/docs/index.html public/robots.txt" {
		t.Errorf("%s holds %s", f.Name, names(f))
	}
	missing := Destination{Status: 404, Message: "asset route not found"}
	for request, want := range map[string]Destination{
		"POST /":                           {Module: "index.ts"},
		"GET /items/7":                     {Module: "api/item.ts"},
		"GET /robots.txt":                  {Asset: "public/robots.txt"},
		"HEAD /static/docs/":               {Asset: "public/docs/index.html"},
		"PUT /items/7":                     {Status: 405, Message: "method not allowed", Allow: []string{"GET"}},
		"GET /index.ts":                    {Status: 404, Message: "route not found"},
		"GET /static/../index.ts":          missing,
		"GET /static/%2e%2e/index.ts":      missing,
		"GET /static/a%2f..%2f../index.ts": missing,
	} {
		method, path, _ := strings.Cut(request, " ")
		if got := f.Route(method, path); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", request, got, want)
		}
	}
	for _, want := range []string{"$entrypoints", `["api/item.ts"]`, "Response.json"} {
		if !bytes.Contains(f.Program.Code, []byte(want)) {
			t.Errorf("no %s in %s", want, f.Program.Code)
		}
	}
}

func TestFolderAndItsBundleAreTheSameFunction(t *testing.T) {
	dir := shop(t, "", "")
	check(t, os.WriteFile(filepath.Join(dir, "public/.env"), nil, 0o644))
	var inputs []string
	f := must(Load(dir, Options{Profile: "batch", OnInput: func(file string) { inputs = append(inputs, file) }}))
	checkShop(t, f)
	for _, name := range []string{"manifest.json", "api/item.ts", "public", "public/robots.txt"} {
		if !slices.Contains(inputs, filepath.Join(dir, name)) {
			t.Errorf("%s is not among the inputs", name)
		}
	}
	packed := must(f.Pack())
	again := must(Read(packed, Options{Profile: "batch"}))
	checkShop(t, again)
	if !reflect.DeepEqual(again.Program, f.Program) {
		t.Error("the program changed in its bundle")
	}
	if !bytes.Equal(packed, must(must(Load("testdata/shop/manifest.json", Options{})).Pack())) {
		t.Error("the same sources in another folder gave other bytes")
	}
}

// The fixture was written by the first release. Never write it again.
func TestFormat1StillOpens(t *testing.T) {
	checkShop(t, must(Load("testdata/shop-v1.eszip", Options{Profile: "batch"})))
}

func TestNamedManifests(t *testing.T) {
	dir := shop(t, "", "")
	check(t, os.Rename(filepath.Join(dir, "manifest.json"), filepath.Join(dir, "app.json")))
	checkShop(t, must(Load(dir, Options{ManifestPath: "app.json", Profile: "batch"})))
	for _, file := range []string{dir, filepath.Join(dir, "index.ts")} {
		checkShop(t, must(Load(file, Options{ManifestPath: filepath.Join(dir, "app.json"), Profile: "batch"})))
	}
	other := must(os.ReadFile(filepath.Join(shop(t, `"shop"`, `"other"`), "manifest.json")))
	if f := must(Load("testdata/shop-v1.eszip", Options{Manifest: other})); f.Name != "other" {
		t.Errorf("the bundle's own manifest won: %s", f.Name)
	}
	fallback := Options{FallbackManifest: other, FallbackProfile: "batch"}
	own, none := must(
		Load("testdata/shop-v1.eszip", fallback),
	), must(
		Read(archiveOf(script("file:///a.js", "")), fallback),
	)
	if own.Name != "shop" || none.Manifest.SelectedProfile != "batch" {
		t.Errorf("with a fallback: %s and %+v", own.Name, none.Manifest)
	}
	_, err := Load(dir, Options{})
	if err == nil || !strings.Contains(err.Error(), "name another with --manifest") {
		t.Errorf("without one: %v", err)
	}
}

func TestModuleIsNamedAfterItsFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "My_Hello.ts")
	check(t, os.WriteFile(file, []byte("export default () => 1"), 0o644))
	f := must(Load(file, Options{}))
	if f.Name != "my-hello" || f.Manifest != nil || !reflect.DeepEqual(f.Route("GET", "/a"), Destination{}) {
		t.Errorf("got %+v", f)
	}
}

func TestManifestCannotLeaveTheRoot(t *testing.T) {
	for _, c := range [][3]string{
		{"./index.ts", "../secret.ts", "manifest.json:4:17: entrypoint: ../secret.ts leads outside the source root"},
		{"./index.ts", "/index.ts", "entrypoint: it must be relative"},
		{"./index.ts", "gone.ts", "manifest.json:4:17: entrypoint: cannot read gone.ts"},
		{"./api/item.ts", "up/secret.ts", "manifest.json:10:63: routes[1].entrypoint: up/secret.ts leads outside"},
		{"./public", "..", "routes[2].assetDir: .. leads outside"},
		{"./public", "up", "routes[2].assetDir: up leads outside"},
		{"./public", ".", "routes[2].assetDir: up leads outside"},
		{"./public", "/public", "assetDir: it must be relative"},
		{"./public", "index.ts", "index.ts is not a folder"},
	} {
		dir := shop(t, c[0], c[1])
		check(t, os.WriteFile(filepath.Join(dir, "../secret.ts"), nil, 0o644))
		check(t, os.Symlink("..", filepath.Join(dir, "up")))
		_, err := Load(dir, Options{})
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %s", c[1], err, c[2])
		}
	}
}

func archiveOf(entries ...eszip.Entry) []byte {
	archive := &eszip.Archive{}
	for _, entry := range entries {
		archive.Add(entry)
	}
	return archive.Encode()
}

func script(specifier, source string) eszip.Entry {
	return eszip.Entry{Specifier: specifier, Source: []byte(source)}
}

func TestThundersModulesAreLinked(t *testing.T) {
	entry := script(
		"file:///home/u/app/index.ts",
		`import "./api/item.ts"; import "file:///home/u/app/old%20name.ts"; import "edge://http/mod.ts"; f()`,
	)
	entry.SourceMap = []byte(`{"version":3,"sources":["file:///home/u/app/index.ts"],"mappings":"AAAA"}`)
	f := must(Read(archiveOf(
		eszip.Entry{Specifier: "file:///home/u/app/import_map.json", Type: eszip.JSON, Source: []byte("{}")},
		entry,
		script("file:///home/u/app/api/item.ts", "export default () => Response.json(1)"),
		eszip.Entry{Specifier: "file:///home/u/app/old%20name.ts", Redirect: "file:///home/u/app/api/item.ts"},
		script("edge://http/mod.ts", "not ours"),
		eszip.Entry{Specifier: "file:///home/u/app/public/robots.txt", Type: eszip.Opaque},
		eszip.Entry{Specifier: "file:///home/u/app/public/docs/index.html", Type: eszip.Opaque},
	), Options{Manifest: must(os.ReadFile("testdata/shop/manifest.json")), Profile: "batch"}))
	checkShop(t, f)
	if !bytes.Contains(f.Program.Code, []byte(`"thunder:http"`)) ||
		!bytes.Contains(f.Program.SourceMap, []byte(`"index.ts"`)) {
		t.Errorf("got %s\n%s", f.Program.Code, f.Program.SourceMap)
	}
}

func TestDenosArchivesLoad(t *testing.T) {
	const dir = "../../../../shared/data/eszip"
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("the outside test set is absent: %v", err)
	}
	for file, want := range map[string]string{
		"hello.eszip": "greet.ts index.ts", "json.eszip2": "data.json json.ts", "redirect.eszip2": "b.ts main.ts",
		"npm_packages.eszip2_1": "b.ts main.ts", "wasm.eszip2_3": "math.wasm wasm.ts",
	} {
		f, err := Load(filepath.Join(dir, file), Options{})
		if err != nil || names(f) != want {
			t.Errorf("%s: %+v, %v", file, f, err)
		}
	}
}

func TestBadBundles(t *testing.T) {
	secret := must(filepath.Abs("testdata/shop/index.ts"))
	ours := func(layout string, files ...string) []byte {
		entries := []eszip.Entry{script("file:///a.js", ""), script(layoutSpecifier, layout)}
		for _, name := range files {
			entries = append(entries, script(filePrefix+name, ""))
		}
		return archiveOf(entries...)
	}
	const good = `{"version":1,"entry":"a.js"}`
	for want, data := range map[string][]byte{
		"bundle: at byte 20: invalid bundle: payload needs": must(os.ReadFile("testdata/shop-v1.eszip"))[:100],
		"empty eszip bundle": archiveOf(),
		"a.js:1:8: module not found in eszip: file:///b.js": archiveOf(script("file:///a.js", `import "./b.js"`)),
		"module not found in eszip: file://" + secret: archiveOf(
			script("file:///a.js", fmt.Sprintf("import %q", secret)),
		),
		"Importing from 'https://' is not allowed": archiveOf(
			script("file:///a.js", `import "https://a.test/"`), script("https://a.test/", ""),
		),
		"a.js:2:1: Unexpected":                                  archiveOf(script("file:///a.js", "\n}")),
		"is not a file:/// URL":                                 archiveOf(script("https://a.test/", "")),
		"it has format 3, and this nativesandbox reads up to 2": ours(`{"version":3,"entry":[]}`),
		"is damaged":                           ours(`{"version":1,"entry":"../a"}`),
		`"../etc/passwd" is not a file's name`: ours(good, "../etc/passwd"),
		`"a" is both a file and a folder`:      ours(good, "a", "a/b"),
	} {
		_, err := Read(data, Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("file:///a/b.js", `import "../c.json"`, "file:///c.json", "1", uint8(eszip.JSON))
	f.Add("file:///a.js", "", layoutSpecifier, `{"version":1,"entry":"a.js"}`, uint8(eszip.Opaque))
	f.Fuzz(func(t *testing.T, entry, code, other, content string, kind uint8) {
		loaded, err := Read(
			archiveOf(
				script(entry, code),
				eszip.Entry{Specifier: other, Type: eszip.Type(kind), Source: []byte(content)},
			),
			Options{},
		)
		if err != nil {
			return
		}
		if _, err := Read(must(loaded.Pack()), Options{}); err != nil {
			t.Errorf("it does not survive packing: %v", err)
		}
	})
}
