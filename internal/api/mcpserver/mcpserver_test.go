package mcpserver

import (
	"bytes"
	"encoding/base64"
	"flag"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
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
		if got, truncated := e.text(); got != want || truncated != (want != written) {
			t.Errorf("%q gave %q, %v", written, got, truncated)
		}
	}
}

func TestPartsJoinUpToTheFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(8, 20).Draw(t, "limit")
		file, isText := []byte(rapid.StringMatching(`[aé€😀<]*`).Draw(t, "text")), rapid.Bool().Draw(t, "isText")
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
			joined, more = append(joined, data...), part.NextOffset != 0
			if len(part.Content) > limit || isText && part.Encoding != asText || more && part.NextOffset != int64(len(joined)) {
				t.Fatalf("at %d: %+v", at, part)
			}
		}
		if !bytes.Equal(joined, file) {
			t.Fatalf("got %q", joined)
		}
	})
}

func TestNoTimeIsLongerThanTheCeiling(t *testing.T) {
	for _, asked := range []int64{-1, 1001, math.MaxInt64, math.MinInt64} {
		if got, err := timeWithin(time.Second, asked); err == nil {
			t.Errorf("%d ms gave %v", asked, got)
		}
	}
	if got, err := timeWithin(sandbox.NoLimit, 5); got != 5*time.Millisecond || err != nil {
		t.Errorf("with no ceiling: %v, %v", got, err)
	}
}
