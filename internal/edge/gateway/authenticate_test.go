package gateway

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/jwtauth"
)

const (
	jwtSecret = "a secret that is long enough for HS256"
	verifyJWT = `"auth":{"verifyJwt":true}`
)

func checkTokens(t *testing.T) func(*Options) {
	keys, err := jwtauth.FromSecret(jwtSecret)
	must(t, err)
	return func(o *Options) { o.JWT = &jwtauth.Verifier{Keys: keys} }
}

func bearer(t *testing.T, secret string) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: []byte(secret)}, nil)
	must(t, err)
	token, err := jwt.Signed(signer).
		Claims(jwt.Claims{Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}).
		Serialize()
	must(t, err)
	return "Bearer " + token
}

func TestVerifyJWTLetsNoRequestThroughWithoutAValidToken(t *testing.T) {
	r := newRig(t, checkTokens(t))
	r.serve("open", says("open"))
	must(t, r.Functions.Add(deploy.Source{Path: writeFiles(t,
		"manifest.json", manifestWith("f", verifyJWT+`,"routes":[
			{"kind":"function","path":"/","entrypoint":"./index.ts"},
			{"kind":"asset","path":"/files/*","assetDir":"./public"}]`),
		"index.ts", `let calls = 0; export default (request) => ++calls + request.headers.get("authorization")`,
		"public/a.txt", "file")}))
	r.api("PUT", "/routing", `{"manifestVersion":1,"routes":[{"host":"f.test","path":"/*","targetFunction":"f"}]}`).
		has(200)
	good, forged := bearer(t, jwtSecret), bearer(t, strings.ToUpper(jwtSecret))

	for _, path := range []string{"/f/", "/f/files/a.txt", "/f/absent"} {
		r.get(path).is(401, `{"error":"missing bearer token"}`).header("WWW-Authenticate", "Bearer")
		r.get(path, "Authorization", forged).is(401, `{"error":"invalid bearer token"}`).
			header("WWW-Authenticate", `Bearer error="invalid_token"`)
	}
	r.get("/", "Host", "f.test").has(401)
	r.get("/f/", "Authorization", good, "Authorization", forged).has(401)
	r.get("/f/", "Authorization", strings.Replace(good, "Bearer", "Basic", 1)).has(401)
	r.do("OPTIONS", "/f/", nil, "Origin", "https://a.test", "Access-Control-Request-Method", "GET").has(401)
	r.do("POST", "/f/", strings.NewReader(strings.Repeat("x", 1<<20))).has(401)

	r.get("/f/", "Authorization", good).is(200, "1"+good)
	r.get("/f/files/a.txt", "Authorization", strings.Replace(good, "Bearer", "bearer", 1)).is(200, "file")
	r.get("/open").is(200, "open")
}

func TestKeysThatCannotBeFetchedLetNobodyIn(t *testing.T) {
	keys, err := jwtauth.FromURL(serveOrigin(t, http.NotFound), http.DefaultTransport)
	must(t, err)
	r := newRig(t, signedStore(t), func(o *Options) { o.JWT = &jwtauth.Verifier{Keys: keys} })
	r.get("/guarded", "Authorization", bearer(t, jwtSecret)).is(503, `{"error":"tokens cannot be checked"}`)
	r.awaitLog("not available", "404")
}

func TestVerifyJWTWithNoKeyIsNotDeployed(t *testing.T) {
	r := newRig(t)
	manifest := manifestWith("f", `"profiles":{"live":{`+verifyJWT+`}}`)
	folder := writeFiles(t, "manifest.json", manifest, "index.ts", says("ok"))
	r.api("PUT", "/functions/f", packPath(t, folder), "x-function-manifest-profile", "live").has(400, "--jwt-key-path")
	err := r.Functions.Add(deploy.Source{Path: folder, Profile: "live"})
	if err == nil || !strings.Contains(err.Error(), "--jwt-key-path") {
		t.Errorf("a PATH gave %v", err)
	}
	r.get("/f").has(404)
}

func TestAStoredFunctionWithVerifyJWTWaitsForAKey(t *testing.T) {
	store := signedStore(t)
	r := newRig(t, store)
	r.get("/guarded").has(404)
	r.get("/hello").has(200)
	r.api("GET", "/functions/guarded", "").has(200, `"status":"error"`, "--jwt-key-path")
	r.api("POST", "/functions/guarded/reload", "").has(400, "--jwt-key-path")
	r.api("PUT", "/functions/guarded", pack(t, says("it keeps the manifest"))).has(400, "--jwt-key-path")
	r.stop()

	r = newRig(t, store, requireSignature, checkTokens(t))
	r.get("/guarded").has(401)
	r.get("/guarded", "Authorization", bearer(t, jwtSecret)).is(200, "hello ")
}
