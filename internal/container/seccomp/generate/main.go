// Command generate compiles the seccomp filters into the current folder.
package main

import (
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

func main() {
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for name, code := range files {
		if err := os.WriteFile(name, code, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func generate() (map[string][]byte, error) {
	files := map[string][]byte{}
	for arch, auditArch := range architectures {
		numbers, err := syscallNumbers(arch)
		if err != nil {
			return nil, err
		}
		programs := map[string][]bpf.Instruction{
			"sandbox":     sandboxFilter(auditArch, numbers),
			"workload":    workloadFilter(numbers),
			"randomised":  randomisedFilter(numbers),
			"nosetid":     noSetIDFilter(numbers),
			"reviewalloc": allocationFilter(numbers, unix.SECCOMP_RET_USER_NOTIF),
			"reviewall":   append(affinityFilter(numbers), allocationFilter(numbers, unix.SECCOMP_RET_USER_NOTIF)...),
			"ownlimits":   ownLimitsFilter(numbers),
			"noalloc":     allocationFilter(numbers, notSupported),
		}
		for name, program := range programs {
			raw, err := bpf.Assemble(program)
			if err != nil {
				return nil, err
			}
			files[name+"_"+arch+".bpf"], err = binary.Append(nil, binary.LittleEndian, raw)
			if err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// syscallNumbers reads an architecture's table from golang.org/x/sys, which has only the host's compiled in.
func syscallNumbers(arch string) (map[string]uint32, error) {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix").Output()
	if err != nil {
		return nil, fmt.Errorf("find golang.org/x/sys: %w", err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "zsysnum_linux_"+arch+".go"))
	if err != nil {
		return nil, err
	}
	numbers := map[string]uint32{}
	for _, match := range regexp.MustCompile(`SYS_(\w+) += (\d+)`).FindAllStringSubmatch(string(source), -1) {
		number, err := strconv.ParseUint(match[2], 10, 32)
		if err != nil {
			return nil, err
		}
		numbers[strings.ToLower(match[1])] = uint32(number)
	}
	return numbers, nil
}
