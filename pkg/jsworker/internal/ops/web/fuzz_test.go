package web

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"testing"
)

// The sizes of a form's parts add up to their content, which is no more than the body.
func FuzzSplitMultipart(f *testing.F) {
	f.Add([]byte("--b\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--b\r\n\r\n\xff\r\n--b--\r\n"), "b")
	f.Fuzz(func(t *testing.T, body []byte, boundary string) {
		result, err := splitMultipart(newCall(body, boundary))
		if err != nil {
			return
		}
		out := result.([]byte)
		listEnd := len(out) - 4
		left := listEnd - int(binary.BigEndian.Uint32(out[listEnd:]))
		var parts []formPart
		if err := json.Unmarshal(out[left:listEnd], &parts); err != nil {
			t.Fatal(err)
		}
		content := out[:left]
		for _, part := range parts {
			if !bytes.Contains(body, content[:part.Size]) {
				t.Errorf("%q has no part %q", body, content[:part.Size])
			}
			content = content[part.Size:]
		}
		if len(content) > 0 || left > len(body) {
			t.Errorf("%q became %q", body, out)
		}
	})
}

// A file of node:crypto, even an encrypted one, is refused or gives a key that is described the same each time.
func FuzzNodeKey(f *testing.F) {
	plain, _ := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	encrypted, _ := encryptPKCS8(plain, "aes-128-cbc", []byte("word"))
	f.Add(encrypted, uint8(0))
	f.Add(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: plain}), uint8(1))
	f.Add([]byte(`{"kty":"OKP","crv":"X25519","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}`), uint8(2))
	forms := [][2]string{{"der", "pkcs8"}, {"pem"}, {"jwk"}, {"der", "pkcs1"}, {"der", "sec1"}, {"scalar", "P-256"}}
	f.Fuzz(func(t *testing.T, data []byte, choice uint8) {
		var outline encryptedPKCS8
		_, _ = asn1.Unmarshal(data, &outline)
		if outline.Algorithm.PBES2.Derivation.PBKDF2.Iterations > 1<<12 {
			return // it would only be slow
		}
		form := forms[int(choice)%len(forms)]
		parse := func() []byte {
			info, err := parseNodeKey(newCall(data, form[0], form[1], 0, "word"))
			if err != nil {
				return nil
			}
			if info.(nodeKeyInfo).Family == "" {
				t.Errorf("%q is a key of no family", data)
			}
			described, _ := json.Marshal(info)
			return described
		}
		if first, second := parse(), parse(); !bytes.Equal(first, second) {
			t.Errorf("%q is %s, and then %s", data, first, second)
		}
	})
}
