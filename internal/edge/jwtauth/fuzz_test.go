package jwtauth

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
)

// The keys that are read are public or shared ones, and read back from their own JWKS.
func FuzzReadKeys(f *testing.F) {
	zeros := strings.Repeat("A", 43)
	f.Add([]byte(`{"keys":[{"kty":"oct","alg":"HS256","k":"` + zeros + `"},{"kty":"OKP","crv":"Ed25519","x":"` +
		`11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"},{"kty":"other"}]}`))
	f.Add([]byte("\ufeff-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEA11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=\n" +
		"-----END PUBLIC KEY-----\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		keys, err := readKeys(bytes.NewReader(text))
		if err != nil {
			return
		}
		for _, key := range keys {
			if secret, _ := key.Key.([]byte); !key.IsPublic() && len(secret) < minSecretBytes {
				t.Errorf("%q gave a %T", text, key.Key)
			}
		}
		set, err := json.Marshal(jose.JSONWebKeySet{Keys: keys})
		if err != nil {
			t.Fatal(err)
		}
		if again, err := readKeys(bytes.NewReader(set)); len(again) != len(keys) && bytes.HasPrefix(text, []byte("{")) {
			t.Errorf("%d keys came back as %d, %v", len(keys), len(again), err)
		}
	})
}
