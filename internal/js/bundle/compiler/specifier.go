package compiler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// nodeModules are the built-in modules that Node also finds without "node:".
const nodeModules = `assert assert/strict async_hooks buffer child_process cluster console constants crypto dgram
diagnostics_channel dns dns/promises domain events fs fs/promises http http2 https inspector inspector/promises module
net os path path/posix path/win32 perf_hooks process punycode querystring readline readline/promises repl stream
stream/consumers stream/promises stream/web string_decoder sys timers timers/promises tls trace_events tty url util
util/types v8 vm wasi worker_threads zlib`

func builtInNamed(specifier string) string {
	switch specifier {
	case "thunder:http", "thunder:testing", "tide", "cloudflare:workers", "cloudflare:node", "cloudflare:sockets":
		return specifier
	case "edge://http/mod.ts": // as Thunder's bundler spells them
		return "thunder:http"
	case "edge://assert/mod.ts":
		return "thunder:testing"
	}
	if strings.HasPrefix(specifier, "node:") {
		return specifier
	}
	if !isRelative(specifier) && slices.Contains(strings.Fields(nodeModules), specifier) {
		return "node:" + specifier
	}
	return ""
}

func (b *builder) resolve(specifier, importer string, required bool) (to target, err error) {
	if alias, ok := b.job.Alias[specifier]; ok {
		specifier = alias
		b.linked.Store(true)
		if isRelative(alias) {
			importer = "" // which stands for the source root
		}
	}
	scheme := schemeOf(specifier)
	if scheme != "" || specifier == "tide" {
		to.builtIn = builtInNamed(specifier)
		if to.builtIn == "" && scheme != "file" && scheme != "npm" {
			return to, refuseScheme(scheme, specifier)
		}
	}
	if to.builtIn == "" {
		// A package may have its own stand-in for a bare "fs", which the sources know of.
		to, err = b.sources.resolve(specifier, importer, required)
		if err != nil && builtInNamed(specifier) != "" {
			to = target{builtIn: builtInNamed(specifier)}
			err = nil
		}
	}
	if b.job.Workflow && to.builtIn != "" && to.builtIn != "tide" {
		return to, &unavailable{
			message: fmt.Sprintf(
				"Importing from '%s' is not allowed. Only local file imports are permitted.",
				to.builtIn,
			),
		}
	}
	return to, err
}

func refuseScheme(scheme, specifier string) error {
	prefix := scheme + ":" // as in jsr:
	if strings.Contains(specifier, "//") {
		prefix += "//"
	}
	return &unavailable{
		message: fmt.Sprintf("Importing from '%s' is not allowed. Only local file imports are permitted.", prefix),
	}
}

// schemeOf returns the scheme of a specifier that is a URL.
func schemeOf(specifier string) string {
	if strings.HasPrefix(specifier, "//") {
		return "https"
	}
	scheme, _, found := strings.Cut(strings.ToLower(strings.TrimSpace(specifier)), ":")
	if !found || scheme == "" || scheme[0] < 'a' ||
		strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-.") != "" {
		return ""
	}
	return scheme
}

func isNameByte(c byte) bool {
	return c == '_' || c == '$' || '0' <= c && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

func isRelative(specifier string) bool {
	return specifier == "." || specifier == ".." || strings.HasPrefix(specifier, "./") ||
		strings.HasPrefix(specifier, "../")
}

// unavailable is an import that a running program may try, and do without.
type unavailable struct {
	message string
	missing bool
}

func (u *unavailable) Error() string { return u.message }

func missingf(format string, args ...any) error {
	return &unavailable{fmt.Sprintf(format, args...), true}
}

// module is code that fails as the import would.
func (u *unavailable) module(required bool) string {
	if !u.missing {
		return fmt.Sprintf("throw new TypeError(%s);", quote(u.message))
	}
	code := map[bool]string{true: "MODULE_NOT_FOUND"}[required]
	return fmt.Sprintf(
		"throw Object.assign(new Error(%s), { code: %q });",
		quote(u.message),
		cmp.Or(code, "ERR_MODULE_NOT_FOUND"),
	)
}

// requireBuiltIn is code that loads a node: module when it is first required, not when the program starts.
func requireBuiltIn(name string) string {
	missing := &unavailable{"cannot find the module " + name, true}
	return fmt.Sprintf("if (!(module.exports = process.getBuiltinModule(%s))) %s", quote(name), missing.module(true))
}
