// Package webtest tests the Web APIs as a program sees them: in the real worker, with the
// real host services. The test cases are the scripts in pkg/jsworker/prelude/test/web.
// A new script there is run with no change here, unless it needs a server.
package webtest
