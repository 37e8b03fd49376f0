package gateway

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

// testdata/store-v1 was written by the first release of the format. Never regenerate it.
func TestAStoreOfVersion1Opens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/store-v1")))
	const newer = `{"version":3,"bundle":{"digest":"…"}}`
	future := filepath.Join(dir, "functions", "future.json")
	must(t, os.WriteFile(future, []byte(newer), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "functions", "torn.json"), []byte(`{"version":1,"bun`), 0o600))

	r := newRig(t, func(o *Options) { o.Dir = dir })
	r.get("/kept").is(200, "kept")
	r.get("/anything", "Host", "kept.test").is(200, "kept")
	r.api("GET", "/functions/kept", "").has(200, `"pool":{"min":0,"max":3`)
	r.api("GET", "/functions/kept/manifest", "").has(200, `"selectedProfile":"batch"`)

	r.get("/future").has(404)
	r.api("GET", "/functions/future", "").has(200, `"status":"error"`, "newer nativesandbox")
	r.api("PUT", "/functions/future", pack(t, says("new"))).has(500, "newer nativesandbox")
	if left, _ := os.ReadFile(future); string(left) != newer {
		t.Errorf("a newer record became %q", left)
	}
	r.api("GET", "/functions/torn", "").has(200, `"status":"error"`, "torn.json")
	r.api("PUT", "/functions/torn", pack(t, says("mended"))).has(200)
	r.get("/torn").is(200, "mended")

	r.api("DELETE", "/functions/kept", "").has(200)
	r.stop()
	newRig(t, func(o *Options) { o.Dir = dir }).get("/kept").has(404)
}

// testdata/store-v2 is store-v1 after one more deploy and a secret. Never regenerate it.
func TestAStoreOfVersion2Opens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/store-v2")))
	r := newRig(t, func(o *Options) { o.Dir = dir })
	r.get("/kept").is(200, "second value")
	r.api("POST", "/functions/kept/rollback", "").has(200, `"pool":{"min":0,"max":3`)
	r.get("/kept").is(200, "kept")
}

// testdata/store-postgres-v1.sql is a dump after two deploys, a secret and a route. Never regenerate it.
func TestAPostgresStoreOfVersion1Opens(t *testing.T) {
	t.Parallel()
	dump, err := os.ReadFile("testdata/store-postgres-v1.sql")
	must(t, err)
	url := journaltest.StartPostgres(t).NewDatabase(t)
	journaltest.Exec(t, url, string(dump))
	a, b := newRig(t, inPostgres(t, url)), newRig(t, inPostgres(t, url))
	a.get("/anything", "Host", "kept.test").is(200, "second value")
	a.api("POST", "/functions/kept/rollback", "").has(200)
	b.awaitBody("/kept", "kept")
	b.deploy("kept", says("third"))
	a.awaitBody("/kept", "third")
}
