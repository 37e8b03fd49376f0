package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/jsonc"
)

// Wrangler is a Cloudflare Worker's configuration: a manifest, and how to bundle its code.
type Wrangler struct {
	// Manifest has no Name or Entrypoint if the file gives none.
	*Manifest
	// Define maps global names to the code that replaces them, and Alias maps imports to others.
	Define, Alias map[string]string
	// Pages says that the assets' folder is for Cloudflare Pages, which keeps the code and its routes in there.
	Pages bool
}

// ParseWrangler reads a wrangler.json, .jsonc or .toml, with one of its environments if that is named.
// Keys that mean nothing here are passed over, since Cloudflare's tools write many.
func ParseWrangler(file string, data []byte, environment string) (*Wrangler, error) {
	root, err := parseWranglerDocument(file, data)
	if err != nil {
		return nil, err
	}
	own := root
	if environment != "" {
		own = root.optional("env").optional(environment)
	}
	if own == nil {
		return nil, &Error{file, "", fmt.Errorf("it has no environment '%s'", environment)}
	}
	// An environment inherits settings, but neither variables nor bindings.
	inherited := func(key string) *value { return cmp.Or(own.optional(key), root.optional(key)) }

	m := &Manifest{Version: version, Flavor: "single", SelectedProfile: environment}
	m.Network.Mode = networkPublic
	m.ClientAddressHeader = "cf-connecting-ip"
	m.Redirect = "manual"
	m.Env.Allow = []string{anyVariable}
	m.Name = Slug(own.optional("name").text())
	if m.Name == "" && root.optional("name") != nil {
		m.Name = Slug(root.optional("name").text() + "-" + environment)
	}
	m.entrypointAt = inherited("main")
	m.Entrypoint = m.entrypointAt.fileName()
	m.Vars = readVars(own.optional("vars"))
	m.Crons = readWranglerCrons(inherited("triggers").optional("crons"))
	m.Resources.CPUTimeMs = inherited("limits").optional("cpu_ms").integer(maxResource)
	m.Unsupported = unsupportedBindings(own)

	w := &Wrangler{Manifest: m, Define: readTable(own.optional("define")), Alias: readTable(root.optional("alias"))}
	if pages := root.optional("pages_build_output_dir"); pages != nil {
		w.Pages = true
		m.Assets = newAssets(pages, nil)
		m.entrypointAt = pages
	} else if assets := inherited("assets"); assets != nil {
		m.Assets = newAssets(assets.required("directory"), assets.optional("binding"))
		m.Assets.readHandling(assets.optional("html_handling"), assets.optional("not_found_handling"))
		m.Assets.FunctionFirst = readFunctionFirst(assets.optional("run_worker_first"))
	}
	inherited("site").failf("Workers Sites is not supported; name the folder in assets.directory")
	if m.Entrypoint == "" && m.Assets == nil {
		root.failf(`it names neither "main" nor "assets"; if a build writes them, run that first`)
	}
	return w, root.document.err
}

func parseWranglerDocument(file string, data []byte) (*value, error) {
	if len(data) > MaxBytes {
		return parseDocument(file, data)
	}
	text := bundle.DecodeText(data)
	if !strings.EqualFold(path.Ext(file), ".toml") {
		return parseDocument(file, jsonc.ToJSON(text)) // which keeps every value in its place
	}
	var settings map[string]any
	err := toml.Unmarshal(text, &settings)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := syntax.Position()
		return nil, &Error{file, fmt.Sprintf("%d:%d", line, column), err}
	}
	if err == nil {
		text, err = json.Marshal(settings)
	}
	if err != nil {
		return nil, &Error{file, "", err}
	}
	return (&document{file: file, text: text, converted: true}).parse()
}

func readWranglerCrons(from *value) []string {
	for _, item := range from.items() {
		item.token = namedWeekdays(item.text())
	}
	return readCrons(from)
}

// Most kinds of binding have a member "binding". These call it "name", or are tables by its name.
var (
	kindsWithNames = []string{"durable_objects", "logfwdr", "ratelimits", "send_email", "unsafe"}
	kindsWithKeys  = []string{"data_blobs", "text_blobs", "wasm_modules"}
)

// unsupportedBindings finds the bindings to Cloudflare's own services, and gives the key that each is under.
func unsupportedBindings(settings *value) map[string]string {
	found := map[string]string{}
	var search func(key string, v *value)
	search = func(key string, v *value) {
		for _, child := range v.children {
			name, isText := child.token.(string)
			byName := v.key == "" && slices.Contains(kindsWithNames, key)
			if isText && (child.key == "binding" || child.key == "name" && byName) {
				found[name] = key
			}
			if isText && slices.Contains(kindsWithKeys, key) {
				found[child.key] = key
			}
			search(key, child)
		}
	}
	for _, member := range settings.members() {
		if !slices.Contains([]string{"assets", "vars", "env", "previews", "define", "alias"}, member.key) {
			search(member.key, member)
		}
	}
	return found
}

// JSON returns the manifest as a manifest.json, which a bundle holds.
func (w *Wrangler) JSON() ([]byte, error) {
	stored := struct {
		Manifest
		Profiles map[string]struct{} `json:"profiles,omitempty"`
	}{Manifest: *w.Manifest}
	// The environment is applied already. An empty profile lets a deploy name it again.
	if stored.SelectedProfile != "" {
		stored.Profiles = map[string]struct{}{stored.SelectedProfile: {}}
		stored.SelectedProfile = ""
	}
	return json.Marshal(stored)
}

// ParsePagesRoutes reads the _routes.json of Cloudflare Pages, as Assets.FunctionFirst.
func ParsePagesRoutes(file string, data []byte) ([]string, error) {
	root, err := parseDocument(file, data)
	if err != nil {
		return nil, err
	}
	paths := readFunctionFirst(root.required("include"))
	for _, excluded := range readFunctionFirst(root.optional("exclude")) {
		paths = append(paths, "!"+excluded)
	}
	return paths, root.document.err
}
