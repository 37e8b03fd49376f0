package units_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/units"
)

func Example() {
	size, err := units.Parse("1.5g")
	fmt.Println(size, size == units.GiB(1.5), err)
	_, err = units.Parse("512")
	fmt.Println(err)
	// Output:
	// 1536MiB true <nil>
	// invalid size "512": it needs a unit; did you mean 512MiB?
}

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"512MiB": 512 << 20, "512Mi": 512 << 20, "512m": 512 << 20, "512MB": 512 << 20, " 512 mib\r\n": 512 << 20,
		"1.5g": 1610612736, "1536m": 1610612736, ".5k": 512, "010k": 10240, "7B": 7, "2T": 2 << 40, "0.1k": 102,
	} {
		got, err := units.Parse(text)
		if err != nil || got.Bytes() != want {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got.Bytes(), err, want)
		}
	}
	for _, text := range []string{
		"", "512", "2zz", "m", "-1m", "1e3m", "1.2.3m", "1,5g", "0x10m", ".m", "8388608T", strings.Repeat("0",
			99) + "m",
	} {
		if got, err := units.Parse(text); !errors.Is(err, units.ErrInvalid) {
			t.Errorf("Parse(%q) = %v, %v; want ErrInvalid", text, got, err)
		}
	}
}

func TestConstructorsSaturate(t *testing.T) {
	if units.TiB(1e30).Bytes() != math.MaxInt64 || units.MiB(math.NaN()).Bytes() >= 0 {
		t.Error("an impossible size became a plausible one")
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"512MiB", "1.5g", "2zz", "9223372036854775807b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, err := units.Parse(text)
		if err != nil {
			return
		}
		again, err := units.Parse(size.String())
		if err != nil || again != size {
			t.Fatalf("%q parsed as %v, which parses as %v, %v", text, size, again, err)
		}
	})
}
