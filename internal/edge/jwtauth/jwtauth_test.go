package jwtauth

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const testSecret = "a secret that is long enough for HS256"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func in(duration time.Duration) int64 { return time.Now().Add(duration).Unix() }

func sign(algorithm jose.SignatureAlgorithm, key any, claims map[string]any) string {
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	return must(jwt.Signed(signer).Claims(claims).Serialize())
}

func validToken(algorithm jose.SignatureAlgorithm, key any) string {
	return sign(algorithm, key, map[string]any{"exp": in(24 * time.Hour)})
}

func newECKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func asPEM(public any) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(public))}))
}

func asJWK(key jose.JSONWebKey) string { return string(must(json.Marshal(key))) }

func asJWKS(keys ...string) string { return `{"keys":[` + strings.Join(keys, ",") + "]}" }

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func fromText(t *testing.T, text string) (Keys, error) {
	return FromFile(write(t, filepath.Join(t.TempDir(), "my keys"), text))
}

func TestTimesIssuerAndAudienceAreChecked(t *testing.T) {
	v := &Verifier{Keys: must(FromSecret(testSecret + "\n")), Issuer: "us", Audiences: []string{"shop", "blog"}}
	for _, c := range []struct {
		claim string
		value any // nil leaves it out
		valid bool
	}{
		{"aud", []string{"other", "blog"}, true}, {"nbf", in(-time.Minute), true}, {"iat", in(time.Minute), true},
		{"exp", in(-10 * time.Second), false}, {"exp", nil, false}, {"exp", "never", false},
		{"nbf", in(time.Minute), false},
		{"iss", "them", false}, {"iss", nil, false}, {"aud", "other", false}, {"aud", nil, false},
	} {
		claims := map[string]any{"exp": in(time.Hour), "iss": "us", "aud": "shop"}
		claims[c.claim] = c.value
		if c.value == nil {
			delete(claims, c.claim)
		}
		if err := v.Verify(sign(jose.HS256, []byte(testSecret), claims)); (err == nil) != c.valid {
			t.Errorf("%s = %v gave %v", c.claim, c.value, err)
		}
	}
}

func TestTheKeyDecidesTheAlgorithm(t *testing.T) {
	rsaKey, ecKey := must(rsa.GenerateKey(rand.Reader, 2048)), newECKey()
	edKey := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public := asPEM(rsaKey.Public()) + asPEM(ecKey.Public()) + asPEM(edKey.Public())
	v := &Verifier{Keys: must(fromText(t, public))}
	for algorithm, key := range map[jose.SignatureAlgorithm]any{
		jose.RS256: rsaKey, jose.PS512: rsaKey, jose.ES256: ecKey, jose.EdDSA: edKey,
	} {
		if err := v.Verify(validToken(algorithm, key)); err != nil {
			t.Errorf("%s: %v", algorithm, err)
		}
	}

	parts := strings.Split(validToken(jose.RS256, rsaKey), ".")
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	stranger := jose.SigningKey{Algorithm: jose.ES256, Key: newECKey()}
	embedding := must(jose.NewSigner(stranger, &jose.SignerOptions{EmbedJWK: true}))
	for what, token := range map[string]string{
		"no algorithm":               encode(`{"alg":"none"}`) + "." + parts[1] + ".",
		"other claims":               parts[0] + "." + encode(`{"exp":99999999999}`) + "." + parts[2],
		"the public key as a secret": validToken(jose.HS256, []byte(asPEM(rsaKey.Public()))),
		"another key":                validToken(jose.ES256, newECKey()),
		"its own key": must(
			jwt.Signed(embedding).Claims(map[string]any{"exp": in(time.Hour)}).Serialize(),
		),
		"nothing": "",
	} {
		if v.Verify(token) == nil {
			t.Errorf("a token with %s was accepted", what)
		}
	}

	v.Keys = must(fromText(t, asJWK(jose.JSONWebKey{Key: rsaKey.Public(), Algorithm: "RS256"})))
	if v.Verify(validToken(jose.RS256, rsaKey)) != nil || v.Verify(validToken(jose.PS256, rsaKey)) == nil {
		t.Error("a JWK was not held to its own alg")
	}
}

func TestKeyFilesAreReadAsUsersSaveThem(t *testing.T) {
	key := newECKey()
	jwk := asJWK(jose.JSONWebKey{Key: key.Public(), KeyID: "a"})
	certificate := must(
		x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key),
	)
	for _, clean := range []string{
		asPEM(key.Public()), jwk, asJWKS(`{"kty":"unheard-of"}`, "\n"+jwk),
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
	} {
		for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll("\n"+clean+"\n", "\n", "\r\n")} {
			keys, err := fromText(t, text)
			if err == nil {
				err = (&Verifier{Keys: keys}).Verify(validToken(jose.ES256, key))
			}
			if err != nil {
				t.Errorf("%q: %v", text, err)
			}
		}
	}
}

func TestAKeyThatIsUnfitIsRefusedWithTheCause(t *testing.T) {
	key := newECKey()
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	for _, c := range [][2]string{
		{"", "no key"}, {testSecret, "no key"}, {"{", "JSON"}, {string(private), "-pubout"},
		{asPEM(must(rsa.GenerateKey(rand.Reader, 1024)).Public()), "2048"},
		{asJWK(jose.JSONWebKey{Key: key.Public(), Use: "enc"}), "no key"},
		{strings.Repeat(asPEM(key.Public()), maxKeys+1), "100 keys"}, {strings.Repeat(" ", maxKeysBytes+1), "1 MiB"},
	} {
		_, err := fromText(t, c[0])
		if err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.80q gave %v, want %q", c[0], err, c[1])
		}
	}
	if _, err := FromSecret("short"); err == nil {
		t.Error("a short secret was accepted")
	}
}

func TestAKeyFileIsReplacedOnlyByOneThatReads(t *testing.T) {
	first, second := newECKey(), newECKey()
	path := write(t, filepath.Join(t.TempDir(), "keys"), asPEM(first.Public()))
	v := &Verifier{Keys: must(FromFile(path))}
	write(t, path, "torn")
	if v.Keys.Reload() == nil || v.Verify(validToken(jose.ES256, first)) != nil {
		t.Error("a torn file took the place of the key")
	}
	write(t, path, asPEM(second.Public()))
	if v.Keys.Reload() != nil || v.Verify(validToken(jose.ES256, second)) != nil {
		t.Error("the new key is not in use")
	}
	if v.Verify(validToken(jose.ES256, first)) == nil {
		t.Error("the old key is still in use")
	}
}
