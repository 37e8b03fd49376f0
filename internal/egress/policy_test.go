package egress

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func listOf(t *testing.T, texts string) Allowlist {
	t.Helper()
	list, err := ParseAllowlist(append([]string{}, strings.Fields(texts)...))
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func rangesOf(texts string) (ranges []netip.Prefix) {
	for text := range strings.FieldsSeq(texts) {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
}

func TestAPatternMatchesOnlyTheNamesBeneathIt(t *testing.T) {
	list := listOf(t, "*.Example.com. *:22")
	for host, want := range map[string]bool{
		"a.example.com": true, "A.b.EXAMPLE.com.": true,
		"example.com": false, ".example.com": false, "badexample.com": false, "example.com.evil.test": false,
		"evil.test/.example.com": false, "evil.test\x00.example.com": false, "*.example.com": false, "8.8.8.8": false,
	} {
		if list.Has(host, 443) != want {
			t.Errorf("%q: listed is %t", host, !want)
		}
	}
	if !list.Has("other.test", 22) || !list.Has("8.8.8.8", 22) {
		t.Error("* with a port does not match every host on it")
	}
}

func TestAnAllowlistHasOneSpelling(t *testing.T) {
	got := listOf(t, "B.test. b.test 8.8.8.9/24:53 2606:4700::1 [2606:4700::1]:443 2606:4700::/32:80 0x8.1").Strings()
	const want = "[2606:4700::/32:80 8.0.0.1 8.8.8.0/24:53 [2606:4700::1] [2606:4700::1]:443 b.test]"
	if fmt.Sprint(got) != want || !slices.Equal(listOf(t, strings.Join(got, " ")).Strings(), got) {
		t.Errorf("got %q", got)
	}
	if listOf(t, "a.test *") != nil || listOf(t, "").Strings() == nil {
		t.Error("every host and no host are mixed up")
	}
	if _, err := ParseAllowlist(slices.Repeat([]string{"a.test"}, MaxTargets+1)); err == nil {
		t.Error("a list over the limit was accepted")
	}
}

func TestWithinAcceptsOnlyWhatNarrows(t *testing.T) {
	allow := func(texts string) Policy { return Policy{Allow: listOf(t, texts)} }
	listed := allow("*.a.test b.test:443 8.8.0.0/16")
	denying := Policy{Deny: rangesOf("8.8.8.0/24")}
	private := Policy{AllowPrivate: rangesOf("10.0.0.0/9 10.128.0.0/9")}
	for i, c := range []struct {
		inner, outer Policy
		narrows      bool
	}{
		{listed, Policy{}, true},
		{listed, listed, true},
		{allow(""), listed, true},
		{allow("x.a.test:1 *.y.a.test b.test:443 8.8.8.0/24:53"), listed, true},
		{Policy{}, listed, false},
		{allow("a.test"), listed, false},
		{allow("*.test"), listed, false},
		{allow("*:443"), listed, false},
		{allow("b.test"), listed, false},
		{allow("8.8.0.0/15"), listed, false},
		{Policy{Deny: rangesOf("8.8.8.0/25 8.8.8.128/25")}, denying, true},
		{allow("8.8.4.4"), denying, true},
		{Policy{}, denying, false},
		{allow("a.test"), denying, false},
		{allow("8.8.8.8"), denying, false},
		{Policy{AllowPrivate: rangesOf("10.0.0.0/8")}, private, true},
		{private, Policy{}, false},
		{Policy{MaxCalls: 1}, Policy{MaxCalls: 2}, true},
		{Policy{}, Policy{MaxCalls: 2}, false},
	} {
		if err := c.inner.Within(c.outer); (err == nil) != c.narrows {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestAllowOverDenyExemptsWhatIsAllowed(t *testing.T) {
	for lists, want := range map[[2]string]string{
		{"", ""}:                          "open []",
		{"", "0.0.0.0/0"}:                 "[] []",
		{"*.a.test 8.8.8.8", "0.0.0.0/0"}: "[*.a.test 8.8.8.8] []",
		{"8.8.8.0/25", "8.8.8.0/24"}:      "open [8.8.8.128/25]",
		{"a.test", "8.8.8.0/24"}:          "refused",
		{"", "a.test"}:                    "refused",
	} {
		policy, err := AllowOverDeny(strings.Fields(lists[0]), strings.Fields(lists[1]))
		got := fmt.Sprint(policy.Allow, policy.Deny)
		if err != nil {
			got = "refused"
		} else if policy.Allow == nil {
			got = fmt.Sprint("open ", policy.Deny)
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", lists, got, want)
		}
	}
}

func TestADeniedAddressIsRefusedWhateverAllowsIt(t *testing.T) {
	guard := newStub().guard(Config{DisableProtection: true}).For(Policy{Deny: rangesOf(public + "/32")})
	if reaches(t, guard, "example.com:443") || reaches(t, guard, public+":443") || !reaches(t, guard, "8.8.4.4:443") {
		t.Error("the denied address, and only that, should be refused")
	}
}

func TestBoundsApplyToOpenConnections(t *testing.T) {
	var bounds Policy
	guard := newStub().guard(Config{Bounds: func() Policy { return bounds }})
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	conn := revocableConn{near, guard, "example.com", netip.MustParseAddrPort(public + ":443")}
	if _, err := conn.Write([]byte("data")); err != nil {
		t.Fatal(err)
	}
	bounds.Allow = listOf(t, "other.test")
	if _, err := conn.Write([]byte("data")); !isBlocked(err) || reaches(t, guard, "example.com:443") {
		t.Errorf("the host is still reached: %v", err)
	}
}
