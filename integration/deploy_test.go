//go:build integration

package integration

import (
	"bufio"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/edge/admin"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

func (h *host) functionSaying(word string) string {
	code := `export default { fetch: (_, env) => (console.log("asked\x1b[2J", env.KEY), "` + word + ` " + env.KEY) }`
	return h.functionFiles("shop.ts", code)[0]
}

func TestAnOperatorsDayWithAFunction(t *testing.T) {
	h := newHost(t)
	h.fails(1, "no gateway", "functions", "ls")
	g := h.serve("--api-key", "the-operators-own-key")
	h.ok("deploy", h.functionSaying("one"))
	expect(t, "the version", *jsonOf[admin.FunctionInfo](h, "deploy", h.functionSaying("two"), "--json").Version, 2)
	h.fails(1, "shop.ts:1", "deploy", h.functionFiles("shop.ts", `throw new Error("no")`)[0])

	set := h.command("secrets", "set", "shop", "KEY")
	set.Stdin = strings.NewReader("\ufeffpiped-value\r\n")
	if output, err := set.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	h.fails(2, "NAME=VALUE", "secrets", "set", "shop", "KEY", "value")
	h.fails(1, "--before-deploy", "secrets", "set", "shpo", "KEY=value")
	expect(t, "secrets", len(jsonOf[[]admin.SecretInfo](h, "secrets", "ls", "shop", "--json")), 1)

	follow := h.command("functions", "logs", "-f", "shop")
	log, err := follow.StdoutPipe()
	if err == nil {
		err = follow.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	g.answers("/shop/", 200, "two piped-value")
	lines := bufio.NewScanner(log)
	for lines.Scan() && !strings.Contains(lines.Text(), "asked") {
		continue
	}
	expect(t, "the entry is safe and has no secret", strings.HasSuffix(lines.Text(), `asked\x1b[2J [secret]`), true)
	_ = follow.Process.Signal(os.Interrupt)
	expect(t, "the end of following", follow.Wait(), nil)

	expect(t, "the rollback", h.ok("functions", "rollback", "shop"), "rolled shop back to version 1")
	g.stop(syscall.SIGKILL)
	h.fails(1, "no gateway", "functions", "ls")
	g = h.serve()
	g.answers("/shop/", 200, "one piped-value")
	h.ok("secrets", "rm", "shop", "KEY")
	h.ok("functions", "rollback", "shop", "2")
	g.answers("/shop/", 200, "two undefined")
	expect(t, "versions", len(jsonOf[[]admin.VersionInfo](h, "functions", "versions", "shop", "--json")), 2)
	h.ok("functions", "rm", "shop")
	h.fails(1, "there is no function 'shop'", "functions", "rm", "shop")
	expect(t, "functions left", h.ok("functions", "ls", "--json"), "[]")
}

func TestDeployTakesALargeBundleUnderAnotherName(t *testing.T) {
	h := newHost(t)
	g := h.serve()
	const manifest = `{"manifestVersion":2,"name":"site","entrypoint":"index.ts","flavor":"single",
		"network":{"mode":"public"},"assets":{"directory":"public"}}`
	project := filepath.Dir(h.functionFiles("index.ts", `export default () => "page"`, "manifest.json", manifest)[0])
	if err := os.Mkdir(filepath.Join(project, "public"), 0o755); err != nil {
		t.Fatal(err)
	}
	large := strings.Repeat(rand.Text(), 300_000)
	if err := os.WriteFile(filepath.Join(project, "public", "large.txt"), []byte(large), 0o644); err != nil {
		t.Fatal(err)
	}
	h.ok("deploy", project, "--name", "staging", "--admin", g.adminURL)
	g.answers("/staging/", 200, "page")
	g.answers("/staging/large.txt", 200, large[:100])
}

func TestGatewaysOnTwoHostsShareAPostgres(t *testing.T) {
	database := "DATABASE_URL=" + journaltest.StartPostgres(t).NewDatabase(t)
	first, second := newHost(t), newHost(t)
	first.env = []string{database}
	second.env = []string{database}
	a := first.serve("--store", "postgres", "--api-key", "key-of-a")
	b := second.serve("--store", "postgres")

	// A host's own key is never sent to another's gateway.
	second.fails(1, "EDGE_RUNTIME_API_KEY", "functions", "ls", "--admin", a.adminURL)
	second.fails(1, "refuses the key", "functions", "ls", "--admin", a.adminURL, "--api-key", "wrong")
	second.env = []string{"EDGE_RUNTIME_API_KEY=key-of-a"}
	second.ok("deploy", second.functionSaying("shared"), "--admin", a.adminURL)
	second.ok("secrets", "set", "shop", "KEY=k", "--admin", a.adminURL)
	eventually(t, "the other gateway serves it", func() bool {
		_, body := b.get("/shop/")
		return body == "shared k"
	})
}
