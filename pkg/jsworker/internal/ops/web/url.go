//go:build v8

package web

/*
#cgo noescape ns_url_parse
#cgo nocallback ns_url_parse
#cgo noescape ns_url_set
#cgo nocallback ns_url_set
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// libnode exports the C API of the ada URL parser, but ships no header for it.
typedef void *ada_url;
typedef struct { const char *data; size_t length; } ada_string;
ada_url ada_parse(const char *, size_t);
ada_url ada_parse_with_base(const char *, size_t, const char *, size_t);
bool ada_is_valid(ada_url);
ada_string ada_get_href(ada_url);
void ada_free(ada_url);
bool ada_set_protocol(ada_url, const char *, size_t);
bool ada_set_username(ada_url, const char *, size_t);
bool ada_set_password(ada_url, const char *, size_t);
bool ada_set_host(ada_url, const char *, size_t);
bool ada_set_hostname(ada_url, const char *, size_t);
bool ada_set_port(ada_url, const char *, size_t);
bool ada_set_pathname(ada_url, const char *, size_t);
void ada_set_search(ada_url, const char *, size_t);
void ada_set_hash(ada_url, const char *, size_t);

// If changed is set, it is the caller's to free.
typedef struct { bool valid; char *changed; size_t length; } ns_url;

static ns_url ns_url_finish(ada_url url, _GoString_ input) {
	ns_url result = {ada_is_valid(url), NULL, 0};
	ada_string href = ada_get_href(url);
	if (result.valid &&
		(href.length != _GoStringLen(input) || memcmp(href.data, _GoStringPtr(input), href.length) != 0)) {
		result.changed = strndup(href.data, href.length);
		result.valid = result.changed != NULL;
		result.length = href.length;
	}
	ada_free(url);
	return result;
}

static ns_url ns_url_parse(_GoString_ input, bool relative, _GoString_ base) {
	const char *data = _GoStringPtr(input);
	size_t length = _GoStringLen(input);
	if (!relative) return ns_url_finish(ada_parse(data, length), input);
	return ns_url_finish(ada_parse_with_base(data, length, _GoStringPtr(base), _GoStringLen(base)), input);
}

static ns_url ns_url_set(_GoString_ href, int part, _GoString_ value) {
	ada_url url = ada_parse(_GoStringPtr(href), _GoStringLen(href));
	const char *data = _GoStringPtr(value);
	size_t length = _GoStringLen(value);
	switch (part) {
	case 0: ada_set_protocol(url, data, length); break;
	case 1: ada_set_username(url, data, length); break;
	case 2: ada_set_password(url, data, length); break;
	case 3: ada_set_host(url, data, length); break;
	case 4: ada_set_hostname(url, data, length); break;
	case 5: ada_set_port(url, data, length); break;
	case 6: ada_set_pathname(url, data, length); break;
	case 7: ada_set_search(url, data, length); break;
	case 8: ada_set_hash(url, data, length); break;
	}
	return ns_url_finish(url, href);
}
*/
import "C"

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// In the order of ns_url_set.
var urlParts = []string{"protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"}

func init() {
	op.Register("url.parse", parseURL)
	op.Register("url.set", setURLPart)
}

// parseURL returns the serialised URL, true if the input is already that, or false if it is invalid.
func parseURL(c *op.Call) (any, error) {
	input := borrowString(c.Bytes(0))
	base := borrowString(c.Bytes(1))
	if err := checkURLSize(input, base); err != nil {
		return nil, err
	}
	url := C.ns_url_parse(input, C.bool(c.Has(1)), base)
	if url.changed == nil {
		return bool(url.valid), nil
	}
	return takeHref(url), nil
}

func setURLPart(c *op.Call) (any, error) {
	href := borrowString(c.Bytes(0))
	value := borrowString(c.Bytes(2))
	part := c.String(1)
	if len(href)+len(value) > maxURL || strings.HasPrefix(part, "host") && len(value) > maxHost {
		return nil, op.Errorf(
			"TypeError",
			"Invalid URL: the limit is %d MiB, and %d KiB for its host",
			maxURL>>20,
			maxHost>>10,
		)
	}
	url := C.ns_url_set(href, C.int(slices.Index(urlParts, part)), value)
	if url.changed == nil {
		return c.String(0), nil
	}
	return takeHref(url), nil
}

func takeHref(url C.ns_url) string {
	defer C.free(unsafe.Pointer(url.changed))
	return C.GoStringN(url.changed, C.int(url.length))
}

func borrowString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
