package egress

import (
	"io"
	"net/http"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

// A list reads back as itself, and a policy that is within another reaches no host that the other refuses.
func FuzzAllowlist(f *testing.F) {
	f.Add("*.a.test:443,10.0.0.0/8", "b.a.test:443,10.1.0.0/16:80", "B.a.test.", uint16(443))
	f.Add("*:53,[2a00::]/16", "0x7f.1:53,[2a00::1]", "2130706433", uint16(53))
	f.Add("::ffff:1.2.3.0/120", "1.2.3.4", "[::ffff:1.2.3.4]", uint16(1))
	f.Fuzz(func(t *testing.T, outerText, innerText, host string, port uint16) {
		var policies [2]Policy
		for i, text := range []string{outerText, innerText} {
			list, err := ParseAllowlist(strings.Split(text, ","))
			if err != nil {
				return
			}
			if back, err := ParseAllowlist(list.Strings()); err != nil || !reflect.DeepEqual(back, list) {
				t.Fatalf("%q is %q, which reads as %q, %v", text, list, back, err)
			}
			policies[i].Allow = list
		}
		outer, inner := policies[0], policies[1]
		if inner.Within(outer) == nil && inner.Allow != nil && inner.Lists(host, port) && !outer.Lists(host, port) {
			t.Errorf("%q is within %q, yet only it reaches %q on %d", inner.Allow, outer.Allow, host, port)
		}
	})
}

// A host is an address or a name, never both, and an address is the one that netip reads.
func FuzzHost(f *testing.F) {
	for seed := range strings.FieldsSeq("1.2.3.4 0X7F.1. 0177.0.0.1 [::ffff:1.2.3.4] fe80::1%lo A.test. 1.2.3.4.5") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, host string) {
		address, isAddress := parseAddress(host)
		if isAddress && IsHostName(CanonicalName(host)) {
			t.Errorf("%q is both a name and %s", host, address)
		}
		if back, _ := parseAddress(address.String()); back != address {
			t.Errorf("%q is %s, which reads as %s", host, address, back)
		}
		want, err := netip.ParseAddr(host)
		if err != nil || strings.ContainsAny(host, "[]") { // which only a zone could hold
			return
		}
		prefix, err := ParsePrefix(host)
		if address != want.Unmap().WithZone("") || err != nil || !prefix.IsSingleIP() || !prefix.Contains(address) {
			t.Errorf("%q is the address %s and the range %s, %v", host, address, prefix, err)
		}
	})
}

// A body is hidden alike however it is split, and no longer shows the secret.
func FuzzHiddenBody(f *testing.F) {
	f.Add("s3cr3t/value", "key=", "\nczNjcjN0L3ZhbHVl S3CR3T/VALUE")
	f.Add("aaab", "aa", "aab")
	f.Fuzz(func(t *testing.T, value, before, after string) {
		secret, err := NewSecret("KEY", value)
		if err != nil {
			return
		}
		secret.Placeholder = "\x00" // which no secret holds
		h := newHider([]Secret{secret})
		text := before + secret.value + after
		source := iotest.OneByteReader(strings.NewReader(text))
		shown, err := io.ReadAll(&hiddenBody{source: source, hider: h, response: &http.Response{}})
		if err != nil || string(shown) != h.hideInText(text) || strings.Contains(string(shown), secret.value) {
			t.Errorf("%q in %q is shown as %q, and as %q if whole, %v", value, text, shown, h.hideInText(text), err)
		}
	})
}
