package workflow

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const (
	// maxSafeInteger is the last integer that JavaScript can tell from the next one.
	maxSafeInteger = 1<<53 - 1
	// sureDigits is how many significant digits of any number a double keeps.
	sureDigits = 15
)

// checkNumbers refuses valid JSON that holds a number which unsafe picks out. The error reads on from a subject.
func checkNumbers(text json.RawMessage, unsafe func(json.Number) bool) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return nil // the end of the text
		}
		number, ok := token.(json.Number)
		if ok && unsafe(number) {
			return fmt.Errorf("holds %.40s, and JavaScript rounds integers past ±%d; write it as a string",
				number, maxSafeInteger)
		}
	}
}

// mayRound reports whether a number is too large for JavaScript to be trusted with. One that is written out in full
// is refused even if a double happens to hold it, so that a kind of id fails every time and not only most times.
// One with an exponent, such as 6.02e23, is a measure, and passes if it keeps its digits.
func mayRound(number json.Number) bool {
	value, err := number.Float64()
	if err != nil {
		return true // it is too large for a double
	}
	if math.Abs(value) <= maxSafeInteger {
		return false
	}
	if !strings.ContainsAny(number.String(), "eE") {
		return true
	}
	return significantDigits(number.String()) != significantDigits(strconv.FormatFloat(value, 'e', -1, 64))
}

// mayBeRounded is mayRound for a literal that JavaScript has already read, and whose own digits are gone.
func mayBeRounded(number json.Number) bool {
	value, _ := number.Float64() // mayRound refuses one that does not parse
	long := len(significantDigits(number.String())) > sureDigits
	return mayRound(number) || long && math.Abs(value) > maxSafeInteger
}

func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}
