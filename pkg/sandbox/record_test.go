package sandbox

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

func managerWith(t *testing.T, fixture, path string) *Manager {
	t.Helper()
	m, err := Open(Options{Root: filepath.Join(t.TempDir(), "state")})
	if err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(filepath.Join("testdata", fixture))
	path = filepath.Join(m.Root(), path)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestRecordOfVersion1Opens(t *testing.T) {
	m := managerWith(t, "record-v1.json", "sandboxes/job/record.json")
	sb, err := m.Get(t.Context(), "job")
	if err != nil {
		t.Fatal(err)
	}
	want := Info{
		Name:  "job",
		ID:    "00112233445566aa",
		State: StateExpired,
		Limits: Limits{
			MemoryBytes: 256 << 20,
			CPUs:        0.5,
			Pids:        64,
			Network:     NetworkNone,
			ShmBytes:    16 << 20,
			DiskBytes:   1 << 30,
		},
		Image:         "oci:/images/debian",
		ImageDigest:   "sha256:0123",
		Env:           []string{"A=1"},
		Mounts:        []Mount{{"/data", "/in", true}},
		ReadOnly:      true,
		CapAdd:        []string{"CHOWN"},
		CapDrop:       []string{"ALL"},
		IdleTimeoutMs: 300_000,
		MaxLifetimeMs: 3_600_000,
		CreatedAt:     time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
	}
	got := sb.Info()
	want.Workspace = got.Workspace
	if !reflect.DeepEqual(got, want) || !strings.Contains(got.Workspace, "sandboxes/job/workspaces/ffeeddccbbaa9988") {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestIDsOfVersion1Open(t *testing.T) {
	want := 1879179264
	if os.Geteuid() != 0 {
		want = os.Geteuid()
	}
	owner, err := managerWith(t, "ids-v1.json", "ids.json").host.Owner()
	if err != nil || owner.UID != want {
		t.Errorf("got %+v, %v", owner, err)
	}
}

func TestNormalizeGivesOneSpelling(t *testing.T) {
	got, err := normalize(
		Spec{
			Memory: units.Bytes(64<<20 - 1),
			CPUs:   1.0 / 3,
			Env:    []string{"B=1", "A=1", "B=2"},
			CapAdd: []string{"setuid", "CAP_CHOWN", " chown"},
		},
	)
	want := Spec{Memory: units.MiB(64), CPUs: 0.33333, Env: []string{"A=1", "B=2"}, CapAdd: []string{"CHOWN", "SETUID"}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range []Spec{
		{CapAdd: []string{"SYS_ADMIN"}}, {Env: []string{"A=\x00"}}, {Env: []string{"A=\xff"}},
		{Env: []string{"A=" + strings.Repeat("x", 1<<20)}},
		{Memory: units.TiB(1 << 20)}, {IdleTimeout: -time.Second}, {MaxLifetime: 1},
		{Pids: 1 << 23}, {ShmSize: units.Bytes(-1)},
	} {
		if _, err := normalize(bad); !errors.Is(err, ErrInvalid) {
			t.Errorf("%.100v: %v", bad, err)
		}
	}
}

func FuzzDecodeRecord(f *testing.F) {
	fixture, _ := os.ReadFile("testdata/record-v1.json")
	f.Add(fixture)
	f.Add([]byte(`{"version":1,"id":"../../../../etc/","workspaceId":".."}`))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		rec, err := records.Decode(encoded)
		if err != nil {
			return
		}
		if strings.ContainsAny(rec.ID+rec.WorkspaceID, "./") || rec.Settings.MemoryBytes <= 0 ||
			rec.Settings.Pids <= 0 {
			t.Fatalf("accepted %+v", rec)
		}
		if again, err := json.Marshal(rec); err == nil {
			if _, err := records.Decode(again); err != nil {
				t.Fatal(err)
			}
		}
	})
}
