package sandbox

import (
	"flag"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may choose another
	_ = flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

func oneOf[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "") }

// drawLimits asks for limits and lifetimes only.
func drawLimits(t *rapid.T) request {
	spec, err := normalize(Spec{
		Memory:      units.MiB(oneOf(t, 0, 64, 100, 512, 2048)),
		CPUs:        oneOf(t, 0, 0.5, 1, 2.5),
		Pids:        oneOf(t, 0, 16, 512, 1000),
		ShmSize:     units.MiB(oneOf(t, 0, 0, 16, 40, 64, 256)),
		Disk:        units.MiB(oneOf(t, 0, 0, 64, 128)),
		IdleTimeout: oneOf(t, 0, time.Second, time.Hour),
		MaxLifetime: oneOf(t, 0, time.Second, time.Hour),
	})
	if err != nil {
		t.Fatal(err)
	}
	return request{Spec: spec}
}

func drawRequest(t *rapid.T) request {
	want := drawLimits(t)
	a, b := Mount{Source: "/a", Target: "/a"}, Mount{Source: "/b", Target: "/b", ReadOnly: true}
	want.Network = oneOf(t, "", NetworkNone, NetworkBridge)
	want.Env = oneOf(t, nil, []string{}, []string{"A=1"}, []string{"A=2"})
	want.Mounts = oneOf(t, nil, []Mount{}, []Mount{a}, []Mount{a, b}, []Mount{b, a})
	want.ReadOnly = oneOf(t, nil, new(true), new(false))
	want.CapAdd = oneOf(t, nil, []string{}, []string{"CHOWN"})
	want.CapDrop = oneOf(t, nil, []string{}, []string{"ALL"})
	if err := normalizeCapabilities(&want.Spec); err != nil {
		t.Fatal(err)
	}
	want.image = oneOf(
		t,
		rootfs.Image{},
		rootfs.Image{Ref: "x", Digest: "1"},
		rootfs.Image{Ref: "y", Digest: "1"},
		rootfs.Image{Ref: "x", Digest: "2"},
	)
	return want
}

func fresh(want request) records.Settings { return reconcile(nil, "", want).settings }

// meets is the rule, written apart from merge and differences.
func meets(s records.Settings, want request) bool {
	lacks := func(m Mount) bool { return !slices.Contains(s.Mounts, records.Mount(m)) }
	within := func(has, asked time.Duration) bool { return asked == 0 || has != 0 && has <= asked }
	return s.MemoryBytes >= want.Memory.Bytes() && s.CPUs >= want.CPUs && s.Pids >= want.Pids &&
		s.ShmSize() >= want.ShmSize.Bytes() && s.DiskBytes >= want.Disk.Bytes() &&
		within(s.IdleTimeout, want.IdleTimeout) && within(s.MaxLifetime, want.MaxLifetime) &&
		(want.Network == "" || s.Network == string(want.Network)) &&
		(want.image.Digest == "" || s.Image.Digest == want.image.Digest) &&
		(want.Env == nil || slices.Equal(s.Env, want.Env)) &&
		(want.CapDrop == nil || slices.Equal(s.CapDrop, want.CapDrop)) &&
		(want.CapAdd == nil || len(s.CapDrop) == 0 || slices.Equal(s.CapAdd, want.CapAdd)) &&
		(want.ReadOnly == nil || s.ReadOnly == *want.ReadOnly) &&
		(want.Mounts == nil || len(s.Mounts) == len(want.Mounts) && !slices.ContainsFunc(want.Mounts, lacks))
}

func TestReuseIsExactlyWhenALiveSandboxMeetsTheRequest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		existing := fresh(drawRequest(t))
		want := oneOf(t, drawRequest, drawLimits)(t)
		state := oneOf(t, StateRunning, StatePaused, StateStopped, StateDead, StateExpired)
		before := existing
		got := reconcile(&existing, state, want)
		if reusable := meets(existing, want) && state != StateDead &&
			state != StateExpired; reusable != (got.action == Reused) {
			t.Fatalf("%s (%s), but reusable is %v", got.action, got.reason, reusable)
		}
		if !meets(got.settings, want) || got.reason == "" || !reflect.DeepEqual(existing, before) {
			t.Fatalf("decided %+v", got)
		}
		if again := reconcile(&got.settings, StateRunning, want); again.action != Reused {
			t.Fatalf("the same request again: %s", again.reason)
		}
	})
}

func TestCallersCannotMakeASandboxFlip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		callers := rapid.SliceOfN(rapid.Custom(drawLimits), 2, 5).Draw(t, "callers")
		current := fresh(drawRequest(t))
		for _, want := range callers {
			current = reconcile(&current, oneOf(t, StateRunning, StateDead), want).settings
		}
		for _, want := range callers {
			if got := reconcile(&current, StateRunning, want); got.action != Reused {
				t.Fatalf("a second round rebuilds: %s", got.reason)
			}
		}
	})
}

func TestOmittedSettingsAreKept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		existing := fresh(drawRequest(t))
		got := reconcile(&existing, StateDead, drawLimits(t)).settings
		isolation := func(s records.Settings) []any {
			return []any{s.Network, s.Image, s.Env, s.Mounts, s.ReadOnly, s.CapAdd, s.CapDrop}
		}
		if !reflect.DeepEqual(isolation(got), isolation(existing)) {
			t.Fatalf("%+v became %+v", existing, got)
		}
	})
}

func TestAnEmptyRequestReusesWhateverRuns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		existing := fresh(drawRequest(t))
		spec, err := normalize(Spec{})
		if err != nil {
			t.Fatal(err)
		}
		got := reconcile(&existing, StateRunning, request{Spec: spec})
		if got.action != Reused || !reflect.DeepEqual(got.settings, existing) {
			t.Fatalf("decided %+v", got)
		}
	})
}

func TestReplaceIgnoresWhatExistsButStaysOffline(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		existing, want := fresh(drawRequest(t)), drawRequest(t)
		want.Replace = true
		expected := fresh(want)
		if existing.Network == records.NetworkNone && want.Network == "" {
			expected.Network = records.NetworkNone
		}
		got := reconcile(&existing, StateRunning, want)
		if got.action != Rebuilt || !reflect.DeepEqual(got.settings, expected) {
			t.Fatalf("decided %+v", got)
		}
	})
}
