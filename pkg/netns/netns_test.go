package netns

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestNameServersAreWithinAGuestsReach(t *testing.T) {
	const stub = "nameserver 127.0.0.53\noptions edns0 trust-ad\n"
	for name, test := range map[string]struct{ chosen, first, second, want string }{
		"a stub gives way to what is behind it": {
			"", stub, "nameserver 192.0.2.53\nsearch a.test",
			"nameserver 192.0.2.53\nsearch a.test\n",
		},
		"the host's own come first": {
			"", "nameserver ::1\nnameserver 2001:db8::1\nnameserver 192.0.2.1", "nameserver 192.0.2.2",
			"nameserver 192.0.2.1\n",
		},
		"BOM, CRLF and comments": {
			"", "\ufeffnameserver\t192.0.2.1 # ours\r\n;nameserver 192.0.2.9\r\n", "",
			"nameserver 192.0.2.1\n",
		},
		"chosen": {
			"192.0.2.7, 192.0.2.8", "nameserver 192.0.2.1", "",
			"nameserver 192.0.2.7\nnameserver 192.0.2.8\n",
		},
		"none": {
			"", stub, "",
			"# The host has no name server that a sandbox can reach. Set NATIVESANDBOX_DNS there.\n",
		},
	} {
		first, second := filepath.Join(t.TempDir(), "first"), filepath.Join(t.TempDir(), "second")
		if err := errors.Join(
			os.WriteFile(first, []byte(test.first), 0o600),
			os.WriteFile(second, []byte(test.second), 0o600),
		); err != nil {
			t.Fatal(err)
		}
		found, err := findDNS(test.chosen, first, first+".missing", second)
		if err != nil || string(found.format()) != test.want {
			t.Errorf("%s: got %q, %v", name, found.format(), err)
		}
	}
	_, err := findDNS("127.0.0.1")
	if err == nil || !strings.Contains(err.Error(), DNSVariable) {
		t.Errorf("a loopback server gave %v", err)
	}
}

func FuzzParseDNS(f *testing.F) {
	f.Add("nameserver 192.0.2.1\r\nsearch a b # c\nnameserver 127.0.0.1\n")
	f.Fuzz(func(t *testing.T, text string) {
		found := parseDNS(text)
		if again := parseDNS(string(found.format())); !reflect.DeepEqual(found, again) {
			t.Errorf("%+v was read back as %+v", found, again)
		}
	})
}

func TestChosenSubnetAvoidsEveryRoute(t *testing.T) {
	t.Setenv(SubnetVariable, "")
	rapid.Check(t, func(t *rapid.T) {
		taken := rapid.SliceOf(rapid.Custom(func(t *rapid.T) netip.Prefix {
			address := nth(rapid.SampledFrom(pools()).Draw(t, "pool"), rapid.IntRange(0, 1<<20).Draw(t, "offset"))
			return netip.PrefixFrom(address, rapid.IntRange(8, 32).Draw(t, "bits")).Masked()
		})).Draw(t, "taken")
		bridge, _ := NewBridge(rapid.String().Draw(t, "root"), "")
		subnet, err := bridge.chooseSubnet(taken)
		if err != nil && (!errors.Is(err, ErrUnsupported) || len(taken) < len(pools())) {
			t.Fatal(err)
		}
		if err == nil &&
			(slices.ContainsFunc(taken, subnet.Overlaps) || !subnet.Addr().IsPrivate() || subnet != subnet.Masked()) {
			t.Fatalf("chose %s", subnet)
		}
	})
}

func TestBadSubnetsAreRefused(t *testing.T) {
	for _, subnet := range []string{
		"10.1.0.0", "10.1.0.0/31", "fd00::/24", "127.0.0.0/24", "224.0.0.0/24", "0.0.0.0/24", "words",
	} {
		if _, err := NewBridge("/root", subnet); err == nil {
			t.Errorf("%s was accepted", subnet)
		}
	}
	bridge, _ := NewBridge("/root", " 10.1.0.9/24 ")
	_, err := bridge.chooseSubnet([]netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")})
	if err == nil || !strings.Contains(err.Error(), "10.1.0.0/24 overlaps 10.0.0.0/8") {
		t.Errorf("got %v", err)
	}
}
