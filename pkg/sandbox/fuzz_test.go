package sandbox

import (
	"errors"
	"strings"
	"testing"
)

// A published port reads back as itself, and opens to other machines only if its text names an address.
func FuzzParsePort(f *testing.F) {
	const seeds = "80 8080:80/TCP localhost::80 0.0.0.0:1:2 [::ffff:1.2.3.4]:0:9 [fe80::%a]:1:1"
	for seed := range strings.FieldsSeq(seeds) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		port, err := ParsePort(text)
		if err != nil {
			if !errors.Is(err, ErrInvalid) {
				t.Error(err)
			}
			return
		}
		if back, err := ParsePort(port.String()); err != nil || back.stored() != port.stored() {
			t.Errorf("%q is %s, which reads as %s, %v", text, port, back, err)
		}
		isInRange := port.Port >= 1 && port.HostPort >= 0 && max(port.Port, port.HostPort) <= 65535
		if !isInRange || !port.stored().Address.IsLoopback() && !strings.ContainsAny(text, ".[") {
			t.Errorf("%q is %s", text, port)
		}
	})
}
