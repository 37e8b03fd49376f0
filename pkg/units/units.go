// Package units provides a size that cannot be written without its unit:
//
//	limit := units.MiB(512)
//	limit, err := units.Parse("1.5g")
//
// Every unit is binary: 1 KiB, 1 KB and 1k are all 1024 bytes.
package units

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Size is a number of bytes. It is a struct so that a bare number, whose unit
// a reader would have to guess, does not compile. The zero Size is 0 bytes.
type Size struct{ bytes int64 }

// Number is what the constructors accept. They round down to a whole byte and
// saturate at the range of an int64.
type Number interface {
	~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64 | ~float64
}

// ErrInvalid is wrapped by every error of Parse.
var ErrInvalid = errors.New("invalid size")

const maxTextLength = 64

// Bytes returns a Size of n bytes.
func Bytes(n int64) Size { return Size{n} }

// KiB returns a Size of n times 1024 bytes.
func KiB[N Number](n N) Size { return scaled(float64(n), 10) }

// MiB returns a Size of n times 1024 KiB.
func MiB[N Number](n N) Size { return scaled(float64(n), 20) }

// GiB returns a Size of n times 1024 MiB.
func GiB[N Number](n N) Size { return scaled(float64(n), 30) }

// TiB returns a Size of n times 1024 GiB.
func TiB[N Number](n N) Size { return scaled(float64(n), 40) }

func scaled(n float64, shift int) Size {
	switch bytes := math.Ldexp(n, shift); {
	case bytes >= math.MaxInt64:
		return Size{math.MaxInt64}
	case bytes > math.MinInt64:
		return Size{int64(bytes)}
	default: // NaN too: no limit accepts a negative size
		return Size{math.MinInt64}
	}
}

// Parse reads a decimal number and a unit, in any letter case: "512MiB",
// Kubernetes' "512Mi", Docker's "512m" and "512MB", or "1.5g". The units are
// B, K, M, G and T. A number without a unit is refused.
func Parse(text string) (Size, error) {
	if len(text) > maxTextLength {
		return Size{}, fmt.Errorf("%w: longer than %d characters; write it like 512MiB", ErrInvalid, maxTextLength)
	}
	trimmed := strings.TrimSpace(text)
	unit := strings.TrimLeft(trimmed, "0123456789.")
	digits := strings.TrimSuffix(trimmed, unit)
	number, ok := new(big.Rat).SetString(digits)
	if !ok {
		return Size{}, fmt.Errorf("%w %q: write a number and a unit, like 512MiB", ErrInvalid, text)
	}
	if unit == "" {
		return Size{}, fmt.Errorf("%w %q: it needs a unit; did you mean %sMiB?", ErrInvalid, text, digits)
	}
	shift, ok := unitShift(strings.TrimSpace(unit))
	if !ok {
		return Size{}, fmt.Errorf("%w %q: unknown unit %q; use B, KiB, MiB, GiB or TiB", ErrInvalid, text, unit)
	}
	bytes := new(big.Int).Lsh(number.Num(), shift)
	if bytes.Quo(bytes, number.Denom()); !bytes.IsInt64() {
		return Size{}, fmt.Errorf("%w %q: too large; the most is 8388607TiB", ErrInvalid, text)
	}
	return Size{bytes.Int64()}, nil
}

func unitShift(unit string) (uint, bool) {
	switch strings.ToLower(unit) {
	case "b":
		return 0, true
	case "k", "kb", "ki", "kib":
		return 10, true
	case "m", "mb", "mi", "mib":
		return 20, true
	case "g", "gb", "gi", "gib":
		return 30, true
	case "t", "tb", "ti", "tib":
		return 40, true
	}
	return 0, false
}

// Bytes returns the size in bytes.
func (s Size) Bytes() int64 { return s.bytes }

// IsZero reports whether the size is 0 bytes.
func (s Size) IsZero() bool { return s.bytes == 0 }

var unitNames = [...]string{"B", "KiB", "MiB", "GiB", "TiB"}

// String gives the exact size in the largest unit that divides it, such as "1536MiB".
func (s Size) String() string {
	n, unit := s.bytes, 0
	for n != 0 && n%1024 == 0 && unit < len(unitNames)-1 {
		n, unit = n/1024, unit+1
	}
	return strconv.FormatInt(n, 10) + unitNames[unit]
}

// Rounded gives the size to one decimal place, for people: "1.5GiB".
func (s Size) Rounded() string {
	n, unit := float64(s.bytes), 0
	for math.Abs(n) >= 1024 && unit < len(unitNames)-1 {
		n, unit = n/1024, unit+1
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") + unitNames[unit]
}

// MarshalText writes the size as String does.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the size as Parse does.
func (s *Size) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err == nil {
		*s = parsed
	}
	return err
}
