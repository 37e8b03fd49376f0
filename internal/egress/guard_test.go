package egress

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func TestEveryRedirectIsJudged(t *testing.T) {
	s := newStub()
	s.serve(t, public+":80", httptest.NewServer, http.RedirectHandler("http://10.1.2.3/", http.StatusFound).ServeHTTP)
	err := get(s.guard(Config{}), "http://ok.test/")
	if !isBlocked(err) || !strings.Contains(strings.ToLower(err.Error()), "requires net access") {
		t.Errorf("got %v", err)
	}
	s.wantDials(t, public+":80")
}

func TestOnlyTheJudgedAddressIsDialled(t *testing.T) {
	s := newStub()
	s.answers["flip.test"] = [][]string{{public}, {"10.1.2.3"}}
	s.serve(
		t,
		public+":80",
		httptest.NewServer,
		func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") },
	)
	guard := s.guard(Config{})
	if err := get(guard, "http://flip.test/"); err != nil {
		t.Error(err)
	}
	err := get(guard, "http://flip.test/")
	if !isBlocked(err) || strings.Contains(err.Error(), "10.1.2.3") {
		t.Errorf("the second fetch: %v", err)
	}
	s.wantDials(t, public+":80")
}

func TestEverySpellingIsBlocked(t *testing.T) {
	s := newStub()
	guard := s.guard(Config{})
	const hosts = `
		[::ffff:a01:203] [64:ff9b::a01:203] [::ffff:10.1.2.3] [2002:a01:203::1] [::10.1.2.3]
		[::ffff:0:a01:203] [64:ff9b:1::a01:203] [2001:0:a01:203::] [fe80::1%25lo] [::] [::1] 2130706433
		0x7f.1 0X7F000001 0177.0.0.1 127.1 127.0.0.1. 0 INNER.test.`
	for host := range strings.FieldsSeq(hosts) {
		if err := get(guard, "http://"+host+"/"); !isBlocked(err) {
			t.Errorf("%s: %v", host, err)
		}
	}
	s.wantDials(t)
}

func TestRangesEndWhereTheyShould(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: `
			100.63.255.255 100.128.0.0 9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 198.17.255.255
			198.20.0.0 223.255.255.255 1.0.0.0 2606:4700::1 2001:200::1 64:ff9b::808:808 ::ffff:8.8.8.8`,
		false: `
			100.64.0.0 100.127.255.255 127.255.255.255 10.0.0.0 172.16.0.0 172.31.255.255 192.168.255.255
			169.254.169.254 0.1.2.3 168.63.129.16 192.0.0.192 192.0.2.1 198.18.0.0 198.51.100.1 203.0.113.1
			224.0.0.1 255.255.255.255 fc00:: fd00:ec2::254 febf::1 fec0::1 ff02::1 100::1 2001:db8::1 5f00::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := reaches(t, newStub().guard(Config{}), net.JoinHostPort(address, "80")); got != want {
				t.Errorf("%s: allowed is %t", address, got)
			}
		}
	}
}

func TestPrivateAnswersAreSkippedAndSilentOnesPassed(t *testing.T) {
	s := newStub()
	s.answers["mixed.test"] = [][]string{{"10.1.2.3", "2606:4700::1", "8.8.8.8", public}}
	s.servers["[2606:4700::1]:80"] = "silent"
	s.serve(t, public+":80", httptest.NewServer, http.NotFound)
	if err := get(s.guard(Config{}), "http://mixed.test/"); err != nil {
		t.Error(err)
	}
	addresses, err := s.guard(Config{DNSMaxAnswers: 2}).LookupNetIP(t.Context(), "ip", "mixed.test")
	if fmt.Sprint(addresses) != "[2606:4700::1 8.8.8.8]" {
		t.Errorf("looked up %v, %v", addresses, err)
	}
	_, err = s.guard(Config{}).LookupNetIP(t.Context(), "ip", "gone.test")
	if err == nil || err.Error() != "lookup gone.test: no such host" {
		t.Errorf("a missing name: %v", err)
	}
}

func TestOperatorsExceptions(t *testing.T) {
	some := newStub().guard(Config{AllowPrivate: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}})
	if !reaches(t, some, "inner.test:80") || !reaches(t, some, "[::ffff:10.1.0.1]:80") ||
		reaches(t, some, "10.2.0.1:80") {
		t.Error("AllowPrivate does not allow exactly its range")
	}
	all := newStub().guard(Config{DisableProtection: true})
	if !reaches(t, all, "169.254.169.254:80") {
		t.Error("DisableProtection still blocks")
	}
	if _, err := all.DialContext(t.Context(), "unix", "/a:1"); !isBlocked(err) {
		t.Errorf("a Unix socket: %v", err)
	}
}

func TestAdminListenerIsAlwaysRefused(t *testing.T) {
	hosts := []string{"127.0.0.1", "127.9.9.9", "0.0.0.0", "::", "::1", "::ffff:127.0.0.1", "2130706433"}
	own, _ := net.InterfaceAddrs()
	for _, address := range own {
		hosts = append(hosts, address.(*net.IPNet).IP.String())
	}
	s := newStub()
	parent := s.guard(Config{DisableProtection: true})
	guard := parent.For(Policy{})
	parent.Refuse(&net.TCPAddr{IP: net.IPv6unspecified, Port: 9000})
	for _, host := range hosts {
		if reaches(t, guard, net.JoinHostPort(host, "9000")) {
			t.Errorf("%s reaches it", host)
		}
	}
	reaches(t, guard, "127.0.0.1:9001")
	reaches(t, guard, "ok.test:9000")
	s.wantDials(t, "127.0.0.1:9001", public+":9000")
}

func always() bool { return true }

func TestAnOfflineGuardAsksNobody(t *testing.T) {
	s := newStub()
	guard := s.guard(Config{WentOffline: always, DisableProtection: true}).For(Policy{})
	_, err := guard.LookupNetIP(t.Context(), "ip", "ok.test")
	if !isBlocked(err) || !isBlocked(get(guard, "https://ok.test/")) || reaches(t, guard, public+":80") ||
		s.asked != nil {
		t.Errorf("%v; asked about %q", err, s.asked)
	}
	if !isBlocked(New(Config{WentOffline: always}).CheckName("ok.test")) {
		t.Error("a name is allowed with no network")
	}
	s.wantDials(t)
}

func TestAllowlist(t *testing.T) {
	var policy Policy
	for text := range strings.FieldsSeq("Example.com:443 inner.test 8.8.8.0/24:53 [2606:4700::1]:80 2a00::/16") {
		target, err := ParseTarget(text)
		if err != nil || target.Internal() {
			t.Fatalf("%s: %v", text, err)
		}
		policy.Allow = append(policy.Allow, target)
	}
	s := newStub()
	guard := s.guard(Config{}).For(policy)
	for address, want := range map[string]bool{
		"example.com:443": true, "EXAMPLE.com.:443": true, "8.8.8.8:53": true,
		"[2606:4700::1]:80": true, "[2a00::1]:1": true,
		"example.com:80": false, "www.example.com:443": false, public + ":443": false,
		"8.8.8.8:54": false, "inner.test:80": false, "İnner.test:80": false,
	} {
		if got := reaches(t, guard, address); got != want {
			t.Errorf("%s: allowed is %t", address, got)
		}
	}
	if strings.Contains(fmt.Sprint(s.asked), "www") || guard.CheckName("example.com") != nil ||
		guard.CheckName("data.evil.test") == nil {
		t.Errorf("DNS is not held to the list; asked about %q", s.asked)
	}
	const internal = "localhost a.LOCALHOST:1 10.0.0.1 0.0.0.0/0 8.0.0.0/6 [::1]:80 [::ffff:10.0.0.1] 0x7f.1"
	for text := range strings.FieldsSeq(internal) {
		target, err := ParseTarget(text)
		if err != nil || !target.Internal() {
			t.Errorf("%s is not internal: %v", text, err)
		}
	}
	const invalid = "* *. a.*.com *a.com **.a.com " +
		"https://a.com a.com/b a.com:0 a.com:65536 a.com: :80 1.2.3.256 a..com bücher.de"
	for text := range strings.FieldsSeq(invalid) {
		if _, err := ParseTarget(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestCallLimit(t *testing.T) {
	guard := New(Config{WentOffline: always}).For(Policy{MaxCalls: 2})
	const want = "[thunder] egress rate limit exceeded for execution 'r1' (3/2) kind='fetch' target='http://a/'"
	err := guard.CheckCalls(3, "r1", "fetch", "http://a/")
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
	if guard.CheckCalls(2, "", "", "") != nil || New(Config{}).CheckCalls(1000, "", "", "") != nil {
		t.Error("a call within the limit was refused")
	}
}

func TestProxyGetsOnlyJudgedAddresses(t *testing.T) {
	s := newStub()
	asked := make(chan string, 8)
	s.serve(t, "proxy.test:3128", httptest.NewServer, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\ngreeting")
	})
	proxy, err := ParseProxy("u:p@proxy.test:3128", []string{".example.com"})
	if err != nil {
		t.Fatal(err)
	}
	guard := s.guard(Config{HTTPProxy: proxy, HTTPSProxy: proxy, TCPProxy: proxy})
	if !isBlocked(get(guard, "http://inner.test/")) || !isBlocked(get(guard, "https://10.1.2.3/")) ||
		reaches(t, guard, "inner.test:22") {
		t.Error("a private target went to the proxy")
	}
	conn, err := guard.DialContext(t.Context(), "tcp", "ok.test:25")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	greeting, _ := io.ReadAll(conn)
	if string(greeting) != "greeting" || <-asked != "CONNECT "+public+":25 Basic dTpw" {
		t.Errorf("read %q", greeting)
	}
	reaches(t, guard, "www.example.com:80")
	s.wantDials(t, "proxy.test:3128", public+":80")
}

func TestSOCKSProxy(t *testing.T) {
	client, server := net.Pipe()
	asked := make([]byte, 10)
	go func() {
		defer server.Close()
		_, _ = io.ReadFull(server, make([]byte, 3))
		fmt.Fprint(server, "\x05\x00")
		_, _ = io.ReadFull(server, asked)
		fmt.Fprint(server, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
	}()
	proxy, _ := ParseProxy("socks5h://proxy.test", nil)
	_, err := New(Config{WentOffline: always}).handshake(client, proxy.URL, netip.MustParseAddrPort("8.8.4.4:80"))
	if err != nil || string(asked[3:]) != "\x01\x08\x08\x04\x04\x00\x50" {
		t.Errorf("asked for %x: %v", asked, err)
	}
}

func TestSecretGoesOnlyToItsHostOverTLS(t *testing.T) {
	s := newStub()
	received := make(chan string, 1)
	echo := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, "https://www.example.com/", http.StatusFound)
			return
		}
		_, password, _ := r.BasicAuth()
		received <- r.Header.Get("X-Key") + " " + password
		w.Header()["X-Echo"] = []string{r.Header.Get("X-Key")}
	}
	s.serve(t, public+":80", httptest.NewServer, echo)
	trust := s.serve(t, public+":443", httptest.NewTLSServer, echo).Client().Transport.(*http.Transport).TLSClientConfig
	secret, err := NewSecret("KEY", "real\n", "example.com")
	if err != nil || strings.Contains(fmt.Sprintf("%v %+v", secret, Policy{Secrets: []Secret{secret}}), "real") {
		t.Fatalf("%v, or its value prints", err)
	}
	client := s.guard(Config{TLS: trust}).For(Policy{Secrets: []Secret{secret}}).Client()
	for _, c := range []struct {
		method, url, host string
		revealed          bool
	}{
		{"GET", "https://example.com/", "", true},
		{"GET", "http://example.com/", "", false},
		{"GET", "https://www.example.com/", "", false},
		{"GET", "https://example.com/away", "", false},
		{"GET", "https://example.com/", "other.test", false},
		{"TRACE", "https://example.com/", "", false},
	} {
		request, _ := http.NewRequest(c.method, c.url, nil)
		request.Host = c.host
		request.Header.Set("X-Key", secret.Placeholder)
		request.SetBasicAuth("user", secret.Placeholder)
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		got := <-received
		if c.revealed && got != "real real" || !c.revealed && strings.Contains(got, "real") {
			t.Errorf("%+v: the server got %s", c, got)
		}
		seen := fmt.Sprint(request.Header, response.Header, response.Request.Header)
		if strings.Contains(seen, "real") {
			t.Errorf("%+v: the caller sees %s", c, seen)
		}
	}
}

func TestDNSOverHTTPS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message dnsmessage.Message
		body, _ := io.ReadAll(r.Body)
		if err := message.Unpack(body); err != nil {
			t.Error(err)
			return
		}
		message.Response = true
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: message.Questions[0].Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: [4]byte{8, 8, 4, 4}},
		}}
		answer, _ := message.Pack()
		_, _ = w.Write(answer)
	}))
	defer server.Close()
	resolver, err := NewDoHResolver(server.URL, server.Client())
	if err != nil {
		t.Fatal(err)
	}
	if addresses, err := resolver.LookupNetIP(t.Context(), "ip4", "ok.test."); fmt.Sprint(addresses) != "[8.8.4.4]" {
		t.Errorf("got %v, %v", addresses, err)
	}
}

func FuzzParseTarget(f *testing.F) {
	for seed := range strings.FieldsSeq("a.com:1 0x7f.1 [::1]:80 10.0.0.0/8:1 2a00::/16 *.A") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		target, err := ParseTarget(text)
		if err != nil {
			return
		}
		host := strings.Replace(target.name, "*", "any", 1)
		if host == "" {
			host = target.prefix.Addr().String()
		}
		if !target.matches(host, target.port) {
			t.Errorf("%q does not match its own host %q", text, host)
		}
	})
}
