//go:build integration

package integration

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestBundleCommand(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	dir := t.TempDir()
	write := func(name, content string) string {
		file := filepath.Join(dir, name)
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		return file
	}
	entry := write("my app.ts", `export default () => new Response("hi")`)
	output := filepath.Join(dir, "out.eszip")
	digest := func() string {
		data, err := os.ReadFile(output)
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("%x", sha256.Sum256(data))
	}

	packed := jsonOf[struct{ Name, SHA256 string }](h, "bundle", entry, "-o", output, "--json")
	expect(t, "the name", packed.Name, "my-app")
	expect(t, "the digest", packed.SHA256, digest())
	h.ok("bundle", "-e", entry, "--output", output, "--format", "snapshot")
	expect(t, "the bundle from Thunder's flags", digest(), packed.SHA256)

	h.fails(1, "syntax.ts:2:6: ", "bundle", write("syntax.ts", "\nlet 1x"), "-o", output)
	h.fails(
		1,
		`missing.ts:1:8: cannot find the module "./gone.ts"`,
		"bundle",
		write("missing.ts", `import "./gone.ts"`),
		"-o",
		output,
	)
	h.fails(
		1,
		"m.json:1:21: manifestVersion: ",
		"bundle",
		entry,
		"--manifest",
		write("m.json", `{"manifestVersion": 9}`),
		"-o",
		output,
	)
	h.fails(1, "cut.eszip: at byte 8: ", "bundle", write("cut.eszip", "ESZIP2.3\x00"), "-o", output)
	h.fails(2, "one of the function's own files", "bundle", entry, "-o", entry)
	h.fails(2, "-o hello.eszip", "bundle", entry)
	expect(t, "the bundle after those failures", digest(), packed.SHA256)
}

func TestBadNetworkFlagsAreRefused(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.fails(
		125,
		`"10.0.0.0/33" is not an address or a CIDR range`,
		"js",
		"--allow-private-net",
		"10.1.0.0/16, 10.0.0.0/33",
		"a.ts",
	)
	h.fails(2, "set the variable NO_SUCH_SECRET", "serve", "--bind-secret", "NO_SUCH_SECRET=api.example.com")
	h.fails(2, "a proxy is an http://", "serve", "--https-outgoing-proxy", "ftp://proxy.test")
}
