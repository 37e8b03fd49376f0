package gateway

import (
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/edge/store"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

func inPostgres(t *testing.T, url string) func(*Options) {
	return func(o *Options) {
		shared, err := store.OpenPostgres(t.Context(), url)
		must(t, err)
		o.Store = shared
	}
}

// eachSharedStore runs a test with the option that puts gateways on one store, for each kind of store.
func eachSharedStore(t *testing.T, test func(t *testing.T, shared func(*Options))) {
	t.Run("folder", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		test(t, func(o *Options) { o.Dir = dir })
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, inPostgres(t, journaltest.StartPostgres(t).NewDatabase(t)))
	})
}

func TestGatewaysThatShareAStoreShareFunctionsRoutesAndSecrets(t *testing.T) {
	eachSharedStore(t, func(t *testing.T, shared func(*Options)) {
		a, b := newRig(t, shared), newRig(t, shared)
		version := func(text string) string { return `export default { fetch: (_, env) => "` + text + ` " + env.KEY }` }
		a.deploy("f", version("one"))
		b.awaitBody("/f", "one undefined")

		// Each builds on what the other has only just stored.
		b.deploy("f", version("two"))
		a.api("PATCH", "/functions/f/secrets", `{"KEY":"k"}`).has(200)
		a.get("/f").is(200, "two k")
		b.api("POST", "/functions/f/rollback", "").has(200)
		b.get("/f").is(200, "one k")
		a.awaitBody("/f", "one k")

		const table = `{"manifestVersion":1,"routes":[{"host":"f.test","path":"/*","targetFunction":"f"}]}`
		a.api("PUT", "/routing", table).has(200)
		eventually(t, "the route", func() bool { return b.get("/x", "Host", "f.test").body == "one k" })
		newRig(t, shared).get("/x", "Host", "f.test").is(200, "one k")

		b.api("DELETE", "/functions/f", "").has(200)
		a.awaitBody("/f", "not found")
		eventually(t, "no worker", func() bool { return len(a.liveWorkers()) == 0 })
	})
}

func TestAGatewayServesOnWhileItsDatabaseIsAway(t *testing.T) {
	t.Parallel()
	url := journaltest.StartPostgres(t).NewDatabase(t)
	a := newRig(t, inPostgres(t, url))
	a.deploy("awake", says("awake"))
	a.deploy("asleep", says("asleep"))
	b := newRig(t, inPostgres(t, url))
	b.get("/awake").is(200, "awake")

	journaltest.Exec(t, url, "ALTER SCHEMA gateway RENAME TO away")
	b.awaitLog("cannot keep up with the store")
	b.get("/awake").is(200, "awake")
	b.get("/asleep").has(503).header("Retry-After", "1")
	b.api("PUT", "/functions/awake", pack(t, says("lost"))).has(500, "PostgreSQL")

	journaltest.Exec(t, url, "ALTER SCHEMA away RENAME TO gateway")
	b.get("/asleep").is(200, "asleep")
	a.deploy("awake", says("again"))
	b.awaitBody("/awake", "again")
}
