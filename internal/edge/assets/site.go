package assets

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
)

// The files of a site that hold its rules. They are not served.
const (
	HeadersFile   = "_headers"
	RedirectsFile = "_redirects"
)

// Site is a folder of assets, with the rules for serving it.
type Site struct {
	settings      *manifest.Assets
	files         map[string]*File // by path, such as "/css/a.css"
	headers       []headerRule
	redirects     []redirectRule
	functionFirst pathFilter
}

// NewSite takes a folder's files by their names in it. An error is about its HeadersFile or RedirectsFile.
func NewSite(settings *manifest.Assets, contents map[string][]byte) (*Site, error) {
	site := &Site{settings: settings, files: map[string]*File{}, functionFirst: newPathFilter(settings.FunctionFirst)}
	for name, content := range contents {
		if name != HeadersFile && name != RedirectsFile {
			site.files["/"+name] = NewFile(name, content)
		}
	}
	var err error
	site.headers, err = parseHeaders(contents[HeadersFile])
	if err != nil {
		return nil, err
	}
	site.redirects, err = parseRedirects(contents[RedirectsFile])
	if err != nil {
		return nil, err
	}
	return site, nil
}

// Takes says whether the site answers a client's request. If not, the function does.
func (s *Site) Takes(request Request) bool {
	if !isRead(request.Method) {
		return false
	}
	wanted := decodePath(request.Path)
	// The filter sees the very path that files are found by, so no other spelling gets past the function.
	if s.functionFirst.includes(wanted) {
		return false
	}
	if _, _, redirected := s.redirectFor(wanted); redirected {
		return true
	}
	if file, _ := s.find(wanted); file != nil {
		return true
	}
	if s.settings.NotFound == manifest.NotFoundNone {
		return false
	}
	// Without a list of the function's paths, only a browser's navigation is known to want a page.
	return len(s.settings.FunctionFirst) > 0 || request.Header("sec-fetch-mode") == "navigate"
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// decodePath gives a path one spelling. It keeps a closing slash, which tells a folder from a page.
func decodePath(escaped string) string {
	decoded, err := url.PathUnescape(escaped)
	if err != nil {
		decoded = escaped
	}
	clean := path.Clean("/" + decoded)
	if strings.HasSuffix(decoded, "/") && clean != "/" {
		return clean + "/"
	}
	return clean
}

func escapePath(decoded string) string { return (&url.URL{Path: decoded}).EscapedPath() }

// Answer answers a request that the site Takes, or that the function passes to it.
func (s *Site) Answer(request Request) Response {
	if !isRead(request.Method) {
		return Response{Status: http.StatusMethodNotAllowed, Header: http.Header{"Allow": {"GET, HEAD"}}}
	}
	wanted := decodePath(request.Path)
	response := s.answer(request, wanted)
	given := map[string]bool{}
	for _, rule := range s.headers {
		rule.apply(request.Host, wanted, response.Header, given)
	}
	return response
}

func (s *Site) answer(request Request, wanted string) Response {
	to, status, redirected := s.redirectFor(wanted)
	if redirected && status != http.StatusOK {
		return redirect(request, status, to)
	}
	if redirected {
		wanted = decodePath(to)
	}
	file, address := s.find(wanted)
	switch {
	case file == nil:
		return s.notFound(request, wanted)
	case address != wanted && !redirected:
		return redirect(request, http.StatusTemporaryRedirect, escapePath(address))
	}
	return revalidated(file.Answer(request))
}

// revalidated has browsers ask again each time, so that they see a new deploy at once.
func revalidated(response Response) Response {
	response.Header.Set("Cache-Control", "public, max-age=0, must-revalidate")
	return response
}

func redirect(request Request, status int, to string) Response {
	if strings.HasPrefix(to, "/") {
		// With two slashes it would name another host.
		to = request.Prefix + "/" + strings.TrimLeft(to, "/")
	}
	if !strings.Contains(to, "?") {
		address, fragment, hasFragment := strings.Cut(to, "#")
		to = address + request.Query
		if hasFragment {
			to += "#" + fragment
		}
	}
	return Response{Status: status, Header: http.Header{"Location": {to}}}
}

func (s *Site) notFound(request Request, wanted string) Response {
	switch s.settings.NotFound {
	case manifest.NotFoundSinglePage:
		if index := s.files["/index.html"]; index != nil {
			return revalidated(index.Answer(request))
		}
	case manifest.NotFoundPage:
		if page := s.nearest404(wanted); page != nil {
			response := revalidated(page.whole(request))
			response.Status = http.StatusNotFound
			return response
		}
	}
	return Response{Status: http.StatusNotFound, Header: http.Header{}}
}

func (s *Site) nearest404(wanted string) *File {
	for folder := path.Dir(wanted); ; folder = path.Dir(folder) {
		page := s.files[path.Join(folder, "404.html")]
		if page != nil || folder == "/" {
			return page
		}
	}
}
