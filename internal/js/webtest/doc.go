// Package webtest tests the Web APIs as a program sees them: in the real worker, with the
// real host services. The test cases are the scripts in pkg/jsworker/prelude/test/web.
package webtest
