package gateway

import (
	"crypto/ed25519"
	"encoding/json"
	"os"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
)

// signer has a fixed key, which also signed what is in testdata.
var signer = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func requireSignature(o *Options) { o.BundleKey = signer.Public().(ed25519.PublicKey) }

func (r *rig) putSigned(name, bundle string, headers ...string) reply {
	signature := b64(string(ed25519.Sign(signer, []byte(bundle))))
	return r.api("PUT", "/functions/"+name, bundle, append(headers, signatureHeader, signature)...)
}

func TestASignatureCoversTheNameAndTheManifest(t *testing.T) {
	r := newRig(t, requireSignature)
	bare := pack(t, says("bare"))
	r.putSigned("other", bare).has(401, "signed for the function 'index'")
	r.putSigned("index", bare, manifestHeader, b64(manifestWith("index", ""))).has(401, "manifest")
	r.putSigned("index", bare).has(200)

	manifest := manifestWith("shop", `"profiles":{"batch":{}}`)
	shop := packFolder(t, "manifest.json", manifest+"\n", "index.ts", says("shop"))
	r.putSigned("other", shop).has(400, "manifest name must match")
	r.putSigned("other", shop, manifestHeader, b64(manifestWith("other", ""))).has(401, "manifest")
	greedy := manifestWith("shop", `"env":{"allow":["TOKEN"]}`)
	r.putSigned("shop", shop, manifestHeader, b64(greedy)).has(401, "manifest")
	r.putSigned("shop", shop, manifestHeader, b64(manifest), "x-function-manifest-profile", "batch").has(200)
	r.get("/shop").is(200, "shop")
	r.get("/other").has(404)

	// Nor does a bundle take over the manifest of the version before it.
	r.putSigned("index", packFolder(t, "manifest.json", manifestWith("index", ""), "index.ts", says("new"))).has(200)
	r.putSigned("index", bare).has(401, "manifest")
	r.get("/index").is(200, "new")
}

func TestAMisusedSignatureDoesNotComeToCountAtARestart(t *testing.T) {
	lax, bundle := newRig(t), pack(t, says("ok"))
	lax.putSigned("index", bundle).has(200)
	lax.putSigned("other", bundle).has(200)
	lax.stop()
	r := newRig(t, requireSignature, func(o *Options) { o.Dir = lax.options.Dir })
	r.get("/index").is(200, "ok")
	r.get("/other").has(404)
}

// signedStore copies what the first release stored of one signed bundle, made of hello.ts: as hello,
// as renamed, and as guarded with a manifest from a header that has auth.verifyJwt. Never regenerate it.
func signedStore(t *testing.T) func(*Options) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/store-v1-signed")))
	return func(o *Options) { o.Dir = dir }
}

func TestStoredSignaturesAndGrantsOfVersion1StillHold(t *testing.T) {
	r := newRig(t, signedStore(t), requireSignature, func(o *Options) {
		o.Grants = []deploy.Grant{{Function: "renamed", Name: "TOKEN", Value: "t"}}
	})
	r.get("/hello").is(200, "hello ")
	r.get("/renamed").is(200, "hello t")
	r.awaitLog(`"function":"renamed"`, "signature does not cover")

	encoded, err := os.ReadFile("testdata/store-v1-signed/functions/hello.json")
	must(t, err)
	var stored struct{ Bundle []byte }
	must(t, json.Unmarshal(encoded, &stored))
	r.putSigned("hello", string(stored.Bundle)).has(200)
	r.putSigned("renamed", string(stored.Bundle)).has(401, "bundle --name renamed")
}
