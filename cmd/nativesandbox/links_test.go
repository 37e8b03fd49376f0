package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const ours = "github.com/nativesandbox/nativesandbox/"

// slowLibraries would each be loaded and initialised at every exec. Code that needs one belongs in servecmd.
var slowLibraries = map[string]string{
	"github.com/valyala/fasthttp":            "a server",
	ours + "internal/edge":                   "a server",
	ours + "internal/workflow":               "a server with its databases",
	"database/sql":                           "a database",
	"modernc.org/sqlite":                     "a database",
	"github.com/jackc/pgx":                   "a database",
	"github.com/google/go-containerregistry": "a registry client",
	"github.com/modelcontextprotocol":        "MCP",
}

func TestTheQuickProgramLinksNoServerDatabaseRegistryOrMCPLibrary(t *testing.T) {
	quick := packagesOf(t, ".")
	full := packagesOf(t, "../nativesandbox-full")
	for library, kind := range slowLibraries {
		isPart := func(path string) bool { return strings.HasPrefix(path+"/", library+"/") }
		if i := slices.IndexFunc(quick, isPart); i >= 0 {
			t.Errorf("nativesandbox links %s, which is %s; move its user to internal/cli/servecmd", quick[i], kind)
		}
		if !slices.ContainsFunc(full, isPart) {
			t.Errorf("nativesandbox-full does not link %s; list the library that took its place", library)
		}
	}
}

func packagesOf(t *testing.T, program string) []string {
	t.Helper()
	var problems strings.Builder
	list := exec.Command("go", "list", "-deps", program)
	list.Stderr = &problems
	output, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &problems)
	}
	return strings.Fields(string(output))
}
