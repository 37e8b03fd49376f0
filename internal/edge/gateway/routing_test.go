package gateway

import "testing"

func TestAHostInTheTableReachesOnlyItsOwnRoutes(t *testing.T) {
	r := newRig(t)
	r.serve("shop", says("shop"))
	r.serve("other", says("other"))
	r.api("PUT", "/routing", `{"manifestVersion":1,"routes":[
		{"host":"*.shop.test","path":"/api/*","targetFunction":"shop"},
		{"host":"exact.test","path":"/","targetFunction":"shop"}]}`).has(200)
	const refusal = `{"error":"route not found"}`
	for _, host := range []string{"shop.test", "EU.Shop.test:81", "shop.test.", "exact.test"} {
		for _, path := range []string{"/other/", "/shop/", "/api/../other/", "/absent/"} {
			r.dial("GET "+path+" HTTP/1.1\r\nHost: "+host+"\r\n\r\n").reply().is(404, refusal)
		}
	}
	r.dial("GET http://shop.test/other/ HTTP/1.1\r\nHost: a\r\n\r\n").reply().is(404, refusal)
	r.get("/api/x", "Host", "shop.test").is(200, "shop")
	for _, host := range []string{"localhost", "myshop.test", "sub.exact.test"} {
		r.get("/other/", "Host", host).is(200, "other")
	}
}
