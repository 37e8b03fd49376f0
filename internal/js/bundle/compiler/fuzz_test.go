package compiler

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

// A search for computed calls loses no byte of the code.
func FuzzComputedCalls(f *testing.F) {
	f.Add("import(`./pages/${name}.js`); a.import('./' + b); import (/* c */ '../x' + import('./' + y))")
	f.Fuzz(func(t *testing.T, code string) {
		got := replaceCalls(code, "import", func(call, prefix, rest string) string {
			if !strings.HasPrefix(prefix, ".") || !strings.Contains(call, prefix) || !strings.HasSuffix(call, rest) {
				t.Errorf("%q has the start %q and the rest %q", call, prefix, rest)
			}
			return call
		})
		if got != code {
			t.Errorf("%q became %q", code, got)
		}
	})
}

// A package's exports give the same file each time, although Go's maps have no order, or say that there is none.
func FuzzExports(f *testing.F) {
	f.Add([]byte(`{"./a/*":{"require":null,"import":["./x/*.js"]},"./a/*.js":"./y/*",".":"./i.js"}`), "/a/b.js", true)
	f.Add([]byte(`{"node":"./n.js","default":{"browser":"./b.js"}}`), "", false)
	f.Fuzz(func(t *testing.T, table []byte, subpath string, required bool) {
		if !json.Valid(table) {
			return
		}
		when := conditions{required: required, browser: true}
		file, err := new(packageJSON).lookUp("exports", table, "."+subpath, when)
		refusal, isRefusal := errors.AsType[*unavailable](err)
		if err != nil && (!isRefusal || !refusal.missing || file != "") {
			t.Errorf("%q in %s is %q, %v", subpath, table, file, err)
		}
		if again, _ := new(packageJSON).lookUp("exports", table, "."+subpath, when); again != file {
			t.Errorf("%q in %s is %q, and then %q", subpath, table, file, again)
		}
	})
}
