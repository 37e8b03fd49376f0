//go:build v8

package engine

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTheLogDropsAndCountsWhatIsOverItsLimits(t *testing.T) {
	for name, test := range map[string]struct{ size, kept int }{
		"many entries":  {1, maxLogEntries},
		"large entries": {2 * maxLogEntry, maxLogBytes / maxLogEntry},
	} {
		t.Run(name, func(t *testing.T) {
			log := logBuffer{windowEnd: math.MaxInt64}
			for range test.kept + 3 {
				log.add("log", nil, make([]byte, test.size))
			}
			entries, dropped := log.take()
			if len(entries) != test.kept || dropped != 3 {
				t.Errorf("%d were kept and %d dropped", len(entries), dropped)
			}
		})
	}
}

func TestANewLogWindowCountsWhatTheHostHasNotTaken(t *testing.T) {
	var log logBuffer
	addInNewWindow := func() {
		log.windowEnd = 0
		log.add("log", nil, []byte("x"))
	}
	for range maxLogEntries + 1 {
		addInNewWindow()
	}
	if _, dropped := log.take(); dropped != 1 {
		t.Errorf("%d were dropped while the host was behind", dropped)
	}
	addInNewWindow()
	if entries, _ := log.take(); len(entries) != 1 {
		t.Errorf("%d were kept once it had caught up", len(entries))
	}
}

func TestClippedTextEndsOnAWholeCharacter(t *testing.T) {
	got := clip([]byte("aéé"), 4)
	if got != "aé…" || !utf8.ValidString(got) {
		t.Errorf("got %q", got)
	}
}

func TestStdoutAndStderrKeepTheirOrder(t *testing.T) {
	name := filepath.Join(t.TempDir(), "terminal")
	open := func() *os.File {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { file.Close() })
		return file
	}
	stdout := open()
	stderr := open()
	large := strings.Repeat("x", stdioBuffer+1)
	var console stdio
	console.write(stdout, []byte("1"), true)
	console.write(stderr, []byte("2"), false)
	console.write(stderr, []byte(large), true)
	console.write(stdout, []byte("3"), true)
	console.flush()
	got, err := os.ReadFile(name)
	if err != nil || string(got) != "1\n2"+large+"\n3\n" {
		t.Errorf("without the x's, got %q, %v", bytes.ReplaceAll(got, []byte("x"), nil), err)
	}
}
