package api

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func TestATenantMayMakeNoCallThatNamesTheHostOrWhatIsAnothers(t *testing.T) {
	errs := callEach(t, Tenant("acme", TenantCeilings{}))
	const refused = "Create Temporary Update CopyIn CopyOut Pull Images RemoveImage PruneImages Sweep RunJSAlone " +
		"Snapshot Snapshots GetSnapshot RemoveSnapshot Fork Restore Checkpoint HostRoom PruneTenantImages"
	for name := range strings.FieldsSeq(refused) {
		if !isRefusal(errs[name]) {
			t.Errorf("%s: %v", name, errs[name])
		}
	}
}

func TestATenantSetsOnlyTheFieldsOfASpecThatAreListed(t *testing.T) {
	service, err := Open(sandbox.Options{Root: filepath.Join(t.TempDir(), "state"), Libexec: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	who := Tenant("acme", TenantCeilings{})
	for _, spec := range []sandbox.Spec{
		{Mounts: []sandbox.Mount{{Source: "/", Target: "/host"}}},
		{Replace: true},
		{AllowHosts: []string{"*"}},
		{Image: "oci:/etc"},
		{Image: "sha256:" + strings.Repeat("0", 64)},
	} {
		if _, err := service.limitSpec(t.Context(), who, spec, NetworkRules{}); !isRefusal(err) {
			t.Errorf("%+v: %v", spec, err)
		}
	}
	_, err = service.limitSpec(t.Context(), who, sandbox.Spec{From: "theirs"}, NetworkRules{})
	if !errors.Is(err, sandbox.ErrNoSnapshot) {
		t.Errorf("another's snapshot: %v", err)
	}
	claim := sandbox.Spec{Labels: map[string]string{TenantLabel: "other"}}
	spec, err := service.limitSpec(t.Context(), who, claim, NetworkRules{})
	if err != nil || !reflect.DeepEqual(spec.Labels, map[string]string{TenantLabel: "acme"}) {
		t.Errorf("got the labels %v, %v", spec.Labels, err)
	}
}
