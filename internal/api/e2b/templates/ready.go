package templates

import (
	"fmt"
	"regexp"
	"strconv"
)

// waitForPort matches the ready command that the SDKs' function of that name makes.
var waitForPort = regexp.MustCompile(`^\[ -n "\$\(ss -Htuln sport = :([0-9]{1,5})\)" \]$`)

// withoutSS asks the kernel's tables in place of ss, which few images have.
// The state 0A is a TCP socket that listens, and 07 a UDP socket with no peer.
func withoutSS(readyCommand string) string {
	match := waitForPort.FindStringSubmatch(readyCommand)
	if match == nil {
		return readyCommand
	}
	port, _ := strconv.Atoi(match[1]) // it is five digits at most
	const socket = `^ *[0-9]+: [0-9A-F]+:%04X [0-9A-F:]+ `
	const search = `grep -qsE '%[1]s0A' /proc/net/tcp /proc/net/tcp6 || ` +
		`grep -qsE '%[1]s07' /proc/net/udp /proc/net/udp6`
	return fmt.Sprintf(search, fmt.Sprintf(socket, port))
}
