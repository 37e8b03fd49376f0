package workflow

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// JSON that is accepted means what it did, and an integer in it is one that JavaScript holds exactly.
func FuzzParseJSON(f *testing.F) {
	for _, seed := range []string{"\ufeff{\"a\": [1, 6.02e23]}", "9007199254740993", "-9007199254740991", "[\n1,"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		compact, err := ParseJSON(text)
		if err != nil {
			return
		}
		again, err := ParseJSON(compact)
		if err != nil || !bytes.Equal(again, compact) || !sameJSON(compact, bytes.TrimPrefix(text, []byte("\ufeff"))) {
			t.Errorf("%q became %q, and then %q, %v", text, compact, again, err)
		}
		if integer, ok := new(big.Int).SetString(string(compact), 10); ok && integer.BitLen() > 53 {
			t.Errorf("%q was accepted", text)
		}
	})
}

// A schedule is refused as such, or its times are whole seconds that only go forward, in any zone.
func FuzzSchedule(f *testing.F) {
	zones := []string{"UTC", "Europe/Paris", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"}
	for i, line := range []string{"@every 90s", "30 2 * * MON-FRI", "*/20 * * * * *", "0 * 30 2 *", "@daily"} {
		f.Add(line, uint8(i), uint32(1774746000))
	}
	f.Add(", * * * * *", uint8(0), uint32(0))
	f.Fuzz(func(t *testing.T, line string, zone uint8, seconds uint32) {
		next, err := Schedule{Cron: line, Timezone: zones[int(zone)%len(zones)]}.Times()
		if err != nil {
			if !errors.Is(err, ErrBadSchedule) {
				t.Error(err)
			}
			return
		}
		if slices.Contains(strings.Fields(line), ",") {
			t.Fatalf("%q has a field with no value, which takes seconds to search for", line)
		}
		after := time.Unix(int64(seconds), 0)
		for range 3 {
			at := next(after)
			if at.IsZero() {
				return
			}
			if !at.After(after) || at.Nanosecond() != 0 {
				t.Fatalf("%q gives %v after %v", line, at, after)
			}
			after = at
		}
	})
}

// A cursor and a stored message read back as themselves.
func FuzzCursorAndMessage(f *testing.F) {
	f.Add("1700000000000_order_1")
	f.Add(`{"kind":"signal","name":"go","value":{"a": "<"},"at":"2030-01-31T12:00:00Z","key":"k"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if cursor, err := journal.ParseCursor(text); err == nil {
			if back, err := journal.ParseCursor(cursor.String()); err != nil || back != cursor {
				t.Errorf("%v came back as %v, %v", cursor, back, err)
			}
		}
		message, err := journal.DecodeMessage([]byte(text))
		if err != nil {
			if !errors.Is(err, journal.ErrDamaged) {
				t.Error(err)
			}
			return
		}
		stored, err := journal.EncodeMessage(message)
		if err != nil {
			return // a time whose zone has no RFC 3339 form
		}
		back, err := journal.DecodeMessage(stored)
		before, _ := json.Marshal(message)
		after, _ := json.Marshal(back)
		if err != nil || !bytes.Equal(before, after) {
			t.Errorf("%s came back as %s, %v", before, after, err)
		}
	})
}
