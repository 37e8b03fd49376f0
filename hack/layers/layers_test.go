package layers

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	repository = "../.."
	module     = "github.com/nativesandbox/nativesandbox/"
)

// layers are from the top down. A package may import its own layer and those beneath it.
// The reason says why nothing beneath may import the layer.
var layers = []struct{ folder, reason string }{
	{"cmd", "a main is imported by nothing"},
	{"internal/cli/servecmd", "only the full program may link the servers"},
	{"internal/cli", "flags and printing are for the programs alone"},
	{"internal/api", "the service layer is a client of all that does the work"},
	{"internal/edge", "functions are one user of workers among three"},
	{"internal/workflow", "workflows are one user of workers among three"},
	{"internal/workerpool", "the pool is a client of sandboxes"},
	{"pkg/sandbox", "the parts of a sandbox must work without the whole"},
	{"pkg/jsworker", "the host's side must not depend on the worker's insides"},
	{"pkg/rootfs", "a root file system is built from storage, not the reverse"},
	{"pkg/netns", "the network is set up from the host, for a container that knows nothing of it"},
	{"pkg/cgroup", "limits are set from the host, out of a container's reach"},
	{"internal/js", "containers and storage serve commands too, which have no JavaScript"},
	{"internal/container", "stored files outlive any container"},
	{"internal/storage", "the egress policy keeps no files"},
	{"internal/egress", "helpers for the host make no connections"},
	{"internal/host", "sizes depend on nothing"},
	{"pkg/units", ""},
}

// confined are the imports that only some folders may have.
var confined = []struct {
	imported string
	to       []string
	reason   string
}{
	{"github.com/opencontainers/runc", []string{"cmd/nativesandbox-launcher", "internal/container/launcher"},
		"libcontainer needs cgo and re-executes its program, which no importer of pkg/sandbox should have to"},
	{module + "internal/container/launcher", []string{"cmd/nativesandbox-launcher"}, "it links libcontainer"},
	{module + "pkg/jsworker", []string{"cmd/nativesandbox-worker", "pkg/jsworker"},
		"V8 runs only in the worker, inside a container"},
	{"github.com/valyala/fasthttp", []string{"internal/edge/gateway"},
		"routing, deployment and the pool must serve any transport"},
	{"github.com/evanw/esbuild", []string{"internal/js/bundle/compiler", "hack"},
		"a hostile source can exhaust the compiler, so it runs in a process of its own"},
	{"github.com/google/go-containerregistry",
		[]string{"internal/storage/imagepull", "internal/storage/imagetest", "hack/image"},
		"registry clients would slow the start of every command"},
	{"k8s.io", []string{"internal/api/router/kubernetes"}, "client-go would slow the start of every command"},
	{module + "internal/api/router/kubernetes", []string{"cmd/nativesandbox-kubernetes"}, "it links client-go"},
	{"github.com/urfave/cli", []string{"internal/cli"},
		"what the CLI can do, the other interfaces must be able to do without it"},
	{"github.com/jackc/pgx", []string{"internal/workflow/journal", "internal/edge/store"},
		"a database is known only through the store that uses it"},
	{"modernc.org/sqlite", []string{"internal/workflow/journal"}, "a store is known only through the journal"},
}

func within(folder, path string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

// layerOf returns -1 for a folder that is in no layer.
func layerOf(folder string) int {
	return slices.IndexFunc(layers, func(layer struct{ folder, reason string }) bool {
		return within(layer.folder, folder)
	})
}

// ban returns why a folder may not have an import, or nothing if it may.
func ban(folder, imported string) string {
	for _, rule := range confined {
		allowed := slices.ContainsFunc(rule.to, func(to string) bool { return within(to, folder) })
		if within(rule.imported, imported) && !allowed {
			return rule.reason
		}
	}
	target, ours := strings.CutPrefix(imported, module)
	if !ours || within("hack", folder) {
		return ""
	}
	if layerOf(folder) < 0 || layerOf(target) < 0 {
		return "one of them is in no layer; move it into one, or add its layer here and to docs/architecture.md"
	}
	if layerOf(target) < layerOf(folder) {
		return "imports point down, and " + layers[layerOf(target)].reason
	}
	return ""
}

// sourceFiles lists the Go files that are not tests, whatever their build tags.
func sourceFiles(t *testing.T) (files []string) {
	for _, top := range []string{"cmd", "internal", "pkg", "hack"} {
		err := filepath.WalkDir(filepath.Join(repository, top), func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if entry.Name() == "node_modules" || entry.Name() == "testdata" {
				return fs.SkipDir
			}
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				files = append(files, path)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func TestImportsPointDownAndStayWhereTheyBelong(t *testing.T) {
	for _, path := range sourceFiles(t) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		name := strings.TrimPrefix(path, repository+"/")
		folder := filepath.Dir(name)
		if layerOf(folder) < 0 && !within("hack", folder) {
			t.Errorf("%s is in no layer", name)
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if reason := ban(folder, imported); reason != "" {
				t.Errorf("%s imports %s: %s", name, imported, reason)
			}
		}
	}
}

func TestTheRulesCatchAWrongImport(t *testing.T) {
	for folder, imported := range map[string]string{
		"internal/storage/disk": module + "pkg/sandbox",
		"internal/cli":          module + "internal/cli/servecmd",
		"internal/edge/routing": "github.com/valyala/fasthttp",
		"pkg/sandbox":           module + "pkg/jsworker",
		"internal/stray":        module + "pkg/units",
	} {
		if ban(folder, imported) == "" {
			t.Errorf("%s may import %s", folder, imported)
		}
	}
}
