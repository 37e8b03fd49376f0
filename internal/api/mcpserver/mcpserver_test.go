package mcpserver

import (
	"bytes"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestExcerptKeepsBothEndsHoweverItIsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := &excerpt{limit: rapid.IntRange(2, 40).Draw(t, "limit")}
		want := ""
		for _, chunk := range rapid.SliceOf(rapid.StringMatching(`[a-z]{0,30}`)).Draw(t, "chunks") {
			want += chunk
			fmt.Fprint(e, chunk)
		}
		if over := len(want) - e.limit; over > 0 {
			want = fmt.Sprintf("%s\n[%d bytes left out]\n%s", want[:e.limit/2], over, want[e.limit/2+over:])
		}
		if got, _ := e.text(); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestEscapesCountTowardsTheLimitOnlyWhenTheyAbound(t *testing.T) {
	for written, want := range map[string]string{
		strings.Repeat("\n", 12):    strings.Repeat("\n", 12),
		"\x1b[1m<bold":              "\x1b[1m<bold",
		strings.Repeat("\x00", 6):   "\x00\x00\n[2 bytes left out]\n\x00\x00",
		strings.Repeat("\x00", 100): "\x00\x00\n[96 bytes left out]\n\x00\x00",
	} {
		e := &excerpt{limit: 12}
		fmt.Fprint(e, written)
		got, truncated := e.text()
		if got != want || truncated != (want != written) {
			t.Errorf("%q gave %q, %v", written, got, truncated)
		}
	}
}

func TestPartsJoinUpToTheFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(8, 20).Draw(t, "limit")
		file := []byte(rapid.StringMatching(`[aé€😀<]*`).Draw(t, "text"))
		isText := rapid.Bool().Draw(t, "isText")
		if !isText {
			file = rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")
		}
		var joined []byte
		for more := true; more; {
			at := len(joined)
			part := partOf(file[at:min(len(file), at+limit+1)], int64(at), limit)
			data := []byte(part.Content)
			if part.Encoding == asBase64 {
				data, _ = base64.StdEncoding.DecodeString(part.Content)
			}
			joined = append(joined, data...)
			more = part.NextOffset != 0
			wrongOffset := more && part.NextOffset != int64(len(joined))
			if len(part.Content) > limit || isText && part.Encoding != asText || wrongOffset {
				t.Fatalf("at %d: %+v", at, part)
			}
		}
		if !bytes.Equal(joined, file) {
			t.Fatalf("got %q", joined)
		}
	})
}
