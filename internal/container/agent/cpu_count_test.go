package agent

import "testing"

func TestAMaskKeepsItsFirstCPUs(t *testing.T) {
	for count, want := range map[int]string{1: "1", 3: "1,6-7", 5: "1,6-9", 6: "1,6-9,15", 99: "1,6-9,15"} {
		mask := []byte{0b1100_0010, 0b1000_0011}
		expect(t, "whether it had more", keepFirst(mask, count), count < 6)
		expect(t, "the CPUs", cpuList(mask), want)
	}
}
