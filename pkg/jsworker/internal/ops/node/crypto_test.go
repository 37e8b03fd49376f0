package node_test

import (
	"os"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

func TestCiphersGiveNodesBytesPieceByPiece(t *testing.T) {
	jstest.ExpectAsInNode(t, "testdata/ciphers.mjs")
}

// The script makes keys, signatures and ciphertexts, or else checks those that it is given.
func TestKeysAndSignaturesCrossToAndFromNode(t *testing.T) {
	script, err := os.ReadFile("testdata/keys.mjs")
	if err != nil {
		t.Fatal(err)
	}
	make := "const given = undefined;" + string(script)
	for maker, made := range map[string]string{"Node": jstest.NodeOutput(t, make), "we": jstest.Output(t, make)} {
		check := "const given = " + made + ";" + string(script)
		want := strings.Split(jstest.NodeOutput(t, check), "\n")
		got := strings.Split(jstest.Output(t, check), "\n")
		if len(got) != len(want) || len(want) < 50 {
			t.Fatalf("%d lines, and Node printed %d", len(got), len(want))
		}
		for i := range want {
			if got[i] != want[i] {
				t.Errorf("with what %s made:\n got: %.300s\nwant: %.300s", maker, got[i], want[i])
			}
		}
	}
}
