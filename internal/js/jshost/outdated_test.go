package jshost

import "testing"

func TestAnOutdatedV8IsRefusedUnlessItIsAllowed(t *testing.T) {
	for _, test := range []struct {
		version, allow string
		refused        bool
	}{
		{"13.6.233.10", "", false},
		{"100.1", "", false},
		{"12.9.202.28", "", true},
		{"9.4", "", true},
		{"", "", true},
		{"10.2.154.26", "1", false},
		{"10.2.154.26", "0", true},
	} {
		t.Setenv(AllowOldV8Variable, test.allow)
		var runtime Runtime
		runtime.V8 = test.version
		if err := runtime.checkV8(); (err != nil) != test.refused {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
