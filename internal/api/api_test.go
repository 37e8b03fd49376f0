package api

import (
	"errors"
	"math"
	"net/netip"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// callEach makes every call of the service that takes a principal, on the sandbox
// "mine", and returns their errors by name. A call that is added is thus tested too.
func callEach(t *testing.T, who Principal) map[string]error {
	t.Helper()
	service, err := Open(sandbox.Options{Root: filepath.Join(t.TempDir(), "state"), Libexec: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	errs := map[string]error{}
	for method, call := range reflect.ValueOf(service).Methods() {
		if method.Name == "Root" || method.Name == "Close" {
			continue
		}
		args := []reflect.Value{reflect.ValueOf(t.Context()), reflect.ValueOf(who)}
		if method.Name == "Files" { // each of its calls checks the principal in the same place
			call = reflect.ValueOf(service.Files(who, Named("mine"), "").Describe)
			args = args[:1]
		}
		for i := len(args); i < call.Type().NumIn(); i++ {
			arg := reflect.Zero(call.Type().In(i))
			if arg.Type() == reflect.TypeFor[Target]() {
				arg = reflect.ValueOf(Named("mine"))
			}
			args = append(args, arg)
		}
		if call.Type().IsVariadic() {
			args = args[:len(args)-1]
		}
		results := call.Call(args)
		errs[method.Name], _ = results[len(results)-1].Interface().(error)
	}
	return errs
}

func isRefusal(err error) bool {
	return errors.Is(err, sandbox.ErrInvalid) && strings.Contains(err.Error(), "only the operator")
}

func TestAGuestMayOnlyRunStopRollBackAndUseFiles(t *testing.T) {
	errs := callEach(t, Guest("mine", Ceilings{}))
	const allowed = "Start Exec RunJS StartDetached Detached Processes Stop StopWithin OpenFile WriteFile VisitDir " +
		"StartAttached LookUpUser Files Dial Checkpoint RollBack"
	for name := range strings.FieldsSeq(allowed) {
		if !errors.Is(errs[name], sandbox.ErrNotFound) {
			t.Errorf("%s did not get as far as the sandbox: %v", name, errs[name])
		}
		delete(errs, name)
	}
	for name, err := range errs {
		if !isRefusal(err) {
			t.Errorf("%s was not refused: %v", name, err)
		}
	}
}

func TestEveryCallRefusesAStranger(t *testing.T) {
	for _, stranger := range []Principal{{}, Guest("other", Ceilings{})} {
		for name, err := range callEach(t, stranger) {
			if !isRefusal(err) {
				t.Errorf("%s by %q was not refused: %v", name, stranger.sandbox, err)
			}
		}
	}
}

func TestAGuestsScriptHasTheOperatorsLimits(t *testing.T) {
	want := sandbox.Script{Heap: units.MiB(32), CPUTime: time.Second, Timeout: time.Minute}
	guest := Guest("mine", Ceilings{Script: want})
	want.Code = "1"
	got, err := guest.limitScript(sandbox.Script{
		Code:                  "1",
		NoHeapLimit:           true,
		CPUTime:               sandbox.NoLimit,
		AllowPrivateNet:       []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")},
		DisableSSRFProtection: true,
	})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := guest.limitScript(sandbox.Script{File: "main.ts"}); !isRefusal(err) {
		t.Errorf("a host file gave %v", err)
	}
	if _, err := guest.limitScript(sandbox.Script{Timeout: sandbox.NoLimit}); err == nil {
		t.Error("the time limit was lifted")
	}
}

func TestNoTimeIsLongerThanTheCeiling(t *testing.T) {
	for _, asked := range []int64{-1, 1001, math.MaxInt64, math.MinInt64} {
		if got, err := timeWithin(time.Second, Milliseconds(asked).Duration()); err == nil {
			t.Errorf("%d ms gave %v", asked, got)
		}
	}
	got, err := timeWithin(sandbox.NoLimit, 5*time.Millisecond)
	if got != 5*time.Millisecond || err != nil {
		t.Errorf("with no ceiling: %v, %v", got, err)
	}
}

func TestHugeTimesDoNotWrapRound(t *testing.T) {
	if got := Milliseconds(1e300).Duration(); got.Hours() < 24*365 {
		t.Errorf("got %v", got)
	}
}
