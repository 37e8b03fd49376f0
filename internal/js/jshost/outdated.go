package jshost

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// oldestSafeV8 is the oldest major version that still gets security fixes, as Node.js 24's.
const oldestSafeV8 = 13

// AllowOldV8Variable, set to 1, lets an outdated V8 run JavaScript.
const AllowOldV8Variable = "NATIVESANDBOX_ALLOW_OLD_V8"

// NewerV8Remedy says how to get a V8 that is not outdated.
const NewerV8Remedy = "install micromamba and build again after `make clean`"

// Outdated reports whether the runtime's V8 gets no security fixes. A version that cannot be read counts as that.
func (r Runtime) Outdated() bool {
	majorText, _, _ := strings.Cut(r.V8, ".")
	major, err := strconv.Atoi(majorText)
	return err != nil || major < oldestSafeV8
}

func (r Runtime) checkV8() error {
	if !r.Outdated() || os.Getenv(AllowOldV8Variable) == "1" {
		return nil
	}
	return fmt.Errorf("JavaScript is off because V8 %s gets no security fixes; "+
		"%s, or set %s=1 to run code that you trust", r.V8, NewerV8Remedy, AllowOldV8Variable)
}
