package gateway

import (
	"net/netip"
	"testing"
)

const showsOrigin = `Deno.serve((request, info) => request.url + " " + info.remoteAddr.hostname)`

func trust(ranges ...string) func(*Options) {
	return func(o *Options) {
		for _, text := range ranges {
			o.TrustedProxies = append(o.TrustedProxies, netip.MustParsePrefix(text))
		}
	}
}

func TestATrustedProxyGivesTheOriginalURLAndClient(t *testing.T) {
	r := newRig(t, trust("127.0.0.0/8", "10.1.0.0/16"))
	r.serve("f", showsOrigin)
	r.get("/f/a?b", "Host", "inner").is(200, "http://inner/a?b 127.0.0.1")
	r.get("/f/a?b", "X-Forwarded-Proto", "HTTPS", "X-Forwarded-Host", "made-up.test, shop.test:8443").
		is(200, "https://shop.test:8443/a?b 127.0.0.1")
	r.get("/f/", "X-Forwarded-Host", "a/b").has(400)
	for list, client := range map[string]string{
		"203.0.113.7": "203.0.113.7", "192.0.2.1, 203.0.113.7:55 ,10.1.0.9": "203.0.113.7", "10.1.0.9": "10.1.0.9",
		"2001:db8::1": "2001:db8::1", "[2001:db8::1]:55": "2001:db8::1", "::ffff:203.0.113.7": "203.0.113.7",
		"192.0.2.1, unknown": "127.0.0.1",
	} {
		r.get("/f/", "Host", "a", "X-Forwarded-For", list).is(200, "http://a/ "+client)
	}
	r.get("/f/", "Host", "a", "X-Forwarded-For", "192.0.2.1", "X-Forwarded-For", "203.0.113.7").
		is(200, "http://a/ 203.0.113.7")

	r.api("PUT", "/routing",
		`{"manifestVersion":1,"routes":[{"host":"shop.test","path":"/api","targetFunction":"f"}]}`).
		has(200)
	r.get("/api", "X-Forwarded-Host", "shop.test").is(200, "http://shop.test/api 127.0.0.1")
	r.get("/f/", "X-Forwarded-Host", "shop.test").has(404)
	r.get("/f/", "Host", "shop.test", "X-Forwarded-Host", "made-up.test").has(404)
}

func TestNoOtherClientIsBelievedAboutItsOrigin(t *testing.T) {
	r := newRig(t, trust("10.1.0.0/16"))
	r.serve("f", showsOrigin)
	r.get("/f/", "Host", "a", "X-Forwarded-Proto", "https", "X-Forwarded-Host", "b", "X-Forwarded-For", "10.1.0.9").
		is(200, "http://a/ 127.0.0.1")
}
