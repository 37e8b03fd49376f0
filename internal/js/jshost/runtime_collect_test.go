package jshost

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

// runtimeRoot is a state root in which tests stage runtimes that hold only their description.
type runtimeRoot struct {
	stagedRuntimes
	t *testing.T
}

func newRuntimeRoot(t *testing.T) runtimeRoot {
	r := runtimeRoot{stagedRuntimes{t.TempDir()}, t}
	r.check(os.Mkdir(r.folder(), 0o755))
	return r
}

func (r runtimeRoot) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// stage installs a new runtime and stages it. It returns the installed one.
func (r runtimeRoot) stage() Runtime {
	installed := Runtime{Dir: filepath.Join(r.t.TempDir(), RuntimeFolder)}
	installed.Digest = rand.Text()
	r.check(os.Mkdir(installed.Dir, 0o755))
	description := []byte(`{"digest":"` + installed.Digest + `"}`)
	r.check(os.WriteFile(filepath.Join(installed.Dir, jsproto.RuntimeInfoFile), description, 0o644))
	_, err := installed.Stage(r.root)
	r.check(err)
	return installed
}

// stageUnnoted stages as a release does that notes no uses.
func (r runtimeRoot) stageUnnoted() Runtime {
	installed := r.stage()
	r.check(os.Remove(filepath.Join(r.uses(), installed.Digest)))
	return installed
}

func (r runtimeRoot) age(path string) {
	then := time.Now().Add(-2 * keepAfterUse)
	r.check(os.Chtimes(path, then, then))
}

func (r runtimeRoot) ageUse(runtime Runtime) { r.age(filepath.Join(r.uses(), runtime.Digest)) }

func (r runtimeRoot) expectStaged(name string, want bool) {
	r.t.Helper()
	_, err := os.Stat(filepath.Join(r.folder(), name))
	if got := err == nil; got != want {
		r.t.Fatalf("staged is %v, want %v", got, want)
	}
}

func (r runtimeRoot) expectAfterCollecting(name string, want bool) {
	r.t.Helper()
	r.check(r.collect(""))
	r.expectStaged(name, want)
}

func TestStagingANewRuntimeRemovesUnusedOnes(t *testing.T) {
	r := newRuntimeRoot(t)
	unused := r.stage()
	recent := r.stage()
	r.ageUse(unused)
	latest := r.stage()
	r.expectStaged(unused.Digest, false)
	r.expectStaged(recent.Digest, true)
	r.expectStaged(latest.Digest, true)
	if files := append(records.NamesIn(r.folder()), records.NamesIn(r.uses())...); len(files) != 4 {
		t.Errorf("left %q", files)
	}
}

func TestTheInstalledRuntimeIsNotCollected(t *testing.T) {
	r := newRuntimeRoot(t)
	earlier := r.stage()
	installed := r.stage()
	r.ageUse(earlier)
	r.ageUse(installed)
	r.check(CollectRuntimes(filepath.Dir(installed.Dir), r.root))
	r.expectStaged(earlier.Digest, false)
	r.expectStaged(installed.Digest, true)
}

func TestEachStartKeepsItsRuntime(t *testing.T) {
	r := newRuntimeRoot(t)
	runtime := r.stage()
	r.ageUse(runtime)
	_, err := runtime.Stage(r.root)
	r.check(err)
	r.expectAfterCollecting(runtime.Digest, true)
}

func TestARunningWorkerKeepsItsRuntime(t *testing.T) {
	r := newRuntimeRoot(t)
	runtime := r.stage()
	staged, err := runtime.Stage(r.root)
	r.check(err)
	r.ageUse(runtime)
	worker := exec.CommandContext(t.Context(), "sh", "-c", "echo; read line")
	worker.Args[0] = staged.args(Warm{})[0]
	input, err := worker.StdinPipe()
	r.check(err)
	output, err := worker.StdoutPipe()
	r.check(err)
	r.check(worker.Start())
	_, err = output.Read(make([]byte, 1))
	r.check(err)
	r.expectAfterCollecting(runtime.Digest, true)
	input.Close()
	_ = worker.Wait()
	r.expectAfterCollecting(runtime.Digest, false)
}

func TestARuntimeWithNoNotedUseStaysWhileAWorkerCouldStart(t *testing.T) {
	r := newRuntimeRoot(t)
	runtime := r.stageUnnoted()
	r.expectAfterCollecting(runtime.Digest, true) // it is still installed
	r.check(os.RemoveAll(runtime.Dir))

	entry := records.Store{Root: r.root}.Entry("tmp-worker")
	held, err := entry.Lock(t.Context(), true)
	r.check(err)
	r.expectAfterCollecting(runtime.Digest, true) // a sandbox is being made

	owner, err := entry.Own()
	r.check(err)
	id := records.NewID()
	r.check(entry.Commit(&records.Record{
		Version: records.Version, ID: id, WorkspaceID: id, OverlayID: id, CreatedAt: time.Now(), Temporary: true,
		Settings: records.Settings{
			MemoryBytes: 64 << 20, CPUs: 1, Pids: 64,
			Network: records.NetworkNone, Image: records.Image{Digest: "scratch"},
		},
	}))
	held.Release()
	r.expectAfterCollecting(runtime.Digest, true) // its worker comes next

	owner.Close()
	r.expectAfterCollecting(runtime.Digest, false)
}

func TestOnlyAnAbandonedDraftIsCollected(t *testing.T) {
	r := newRuntimeRoot(t)
	const name = draftPrefix + "1"
	r.check(os.Mkdir(filepath.Join(r.folder(), name), 0o755))
	r.expectAfterCollecting(name, true)
	r.age(filepath.Join(r.folder(), name))
	r.expectAfterCollecting(name, false)
}
