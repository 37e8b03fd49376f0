package e2b

import "testing"

func TestTenantsWhoseCallsStallLeaveRoomForAnother(t *testing.T) {
	var calls CallCount
	for _, tenant := range []string{"a", "b", "c"} {
		for range maxCalls {
			_ = calls.Enter(tenant)
		}
	}
	if err := calls.Enter("newcomer"); err != nil {
		t.Error(err)
	}
	if calls.byTenant["a"] != maxCalls/2 {
		t.Errorf("a tenant that was alone got %d calls", calls.byTenant["a"])
	}
}
