package fsstore

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// The fs store's journal is text with one commit a line:
//
//	CHECKSUM POSITION [ENTRY,…]
//
// CHECKSUM is the CRC-32 of what follows its space, in eight hex digits.

func encodeLine(first int, entries []journal.Entry) ([]byte, error) {
	encoded, err := journal.EncodeCommit(entries)
	if err != nil {
		return nil, err
	}
	body := fmt.Appendf(nil, "%d %s", first, encoded)
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(body), body), nil
}

// decodeLog returns the committed entries and the length of the text that holds them.
// Each commit is synced before the next is written, so a crash can tear only the last:
// bad bytes at the end were never committed, while a good line after bad ones is damage.
func decodeLog(text []byte) (entries []journal.Entry, length int64, err error) {
	torn := false
	for line := range bytes.Lines(text) {
		first, encoded, ok := checkLine(line)
		switch {
		case !ok:
			torn = true
		case torn:
			return nil, 0, journal.DamagedAt(len(entries) + 1)
		default:
			entries, err = journal.AppendCommit(entries, first, encoded)
			if err != nil {
				return nil, 0, err
			}
			length += int64(len(line))
		}
	}
	return entries, length, nil
}

func checkLine(line []byte) (first int, encoded []byte, ok bool) {
	line, whole := bytes.CutSuffix(line, []byte("\n"))
	// A copy through Windows must not turn every line into a torn one.
	checksum, body, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\r")), []byte(" "))
	want, err := strconv.ParseUint(string(checksum), 16, 32)
	if !whole || err != nil || uint32(want) != crc32.ChecksumIEEE(body) {
		return 0, nil, false
	}
	position, encoded, _ := bytes.Cut(body, []byte(" "))
	first, err = strconv.Atoi(string(position))
	return first, encoded, err == nil
}
