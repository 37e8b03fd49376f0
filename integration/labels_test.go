//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func TestLabelsFindSandboxes(t *testing.T) {
	h := newHost(t)
	h.create("web-1", "--network", "none", "--label", "team=a=b, c", "-l", "ci")
	h.create("web-2", "--network", "none", "--label", "team=other")
	h.create("db", "--network", "none")
	h.ok("stop", "web-2")
	for filters, want := range map[string]string{
		"label=team":               "web-1 web-2",
		"label=team=a=b, c":        "web-1",
		"label=team=":              "",
		"label=ci=":                "web-1",
		"status=stopped":           "web-2",
		"name=b-":                  "web-1 web-2",
		"label=team;state=stopped": "web-2",
	} {
		args := []string{"ls", "--json"}
		for filter := range strings.SplitSeq(filters, ";") {
			args = append(args, "--filter", filter)
		}
		var names []string
		for _, info := range jsonOf[[]sandbox.Info](h, args...) {
			names = append(names, info.Name)
		}
		expect(t, filters, strings.Join(names, " "), want)
	}
	expect(t, "no match", h.ok("ls", "--json", "--filter", "label=none"), "[]")
	h.fails(2, "--filter takes", "ls", "--filter", "name=")
	h.fails(2, "--filter takes", "ls", "--filter", "team=other")
	h.fails(2, "there is no state", "ls", "--filter", "state=up")
}

func TestLabelsChangeWithNoRebuildAndOutliveOne(t *testing.T) {
	h := newHost(t)
	labels := func() string { return fmt.Sprint(h.inspect("box").Labels) }
	h.create("box", "--network", "none", "--label", "a=1")
	h.detach("sleep 300")
	expect(t, "a new label", h.create("box", "--label", "b=2").Action, "reused")
	expect(t, "after create", labels(), "map[a:1 b:2]")
	h.ok("update", "box", "--label", "b=3", "--unset-label", "a")
	expect(t, "after update", labels(), "map[b:3]")
	expect(t, "its process runs on", h.detached()[0].Running, true)

	var many []string
	for i := range 64 {
		many = append(many, fmt.Sprintf("--label=n%d", i))
	}
	h.fails(2, "over the limit of 64", append([]string{"create", "box"}, many...)...)
	h.fails(2, "over the limit of 64", append([]string{"create", "box", "--pids", "600"}, many...)...)
	h.fails(2, "over the limit of 64", append([]string{"update", "box"}, many...)...)
	h.fails(2, "of UTF-8", "create", "box", "-l", "a=caf\xe9")
	h.fails(2, "no key for a label", "create", "box", "--label", "a b=1")
	h.fails(2, "at most 1024 bytes", "update", "box", "--label", "a="+strings.Repeat("x", 1025))

	expect(t, "more pids", h.create("box", "--pids", "600").Action, "rebuilt")
	expect(t, "after a rebuild", labels(), "map[b:3]")
	h.create("box", "--replace")
	expect(t, "after --replace", labels(), "map[]")
}
