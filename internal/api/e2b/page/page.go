// Package page cuts a list into pages. A token is a place in the order of time and id, and means the same to
// every node. So a router can send one token to all, merge their pages, and cut the result with this package.
package page

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Header holds the token of the next page, unless there is none.
const Header = "X-Next-Token"

const maxLimit = 100

// Place is where an item stands in a list. Its time counts to the millisecond.
type Place struct {
	Time time.Time
	ID   string
}

// Token asks for the items after the place.
func (p Place) Token() string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %s", p.Time.UnixMilli(), p.ID))
}

// Request asks for one page.
type Request struct {
	Limit       int
	OldestFirst bool
	After       *Place // nil for the first page
}

// Parse reads limit, order and nextToken.
func Parse(query url.Values) (Request, error) {
	request := Request{OldestFirst: query.Get("order") == "asc"}
	if !slices.Contains([]string{"", "asc", "desc"}, query.Get("order")) {
		return request, api.Errorf(sandbox.ErrInvalid, "order must be asc or desc")
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(maxLimit)))
	if err != nil || limit < 1 || limit > maxLimit {
		return request, api.Errorf(sandbox.ErrInvalid, "limit must be from 1 to %d", maxLimit)
	}
	request.Limit = limit
	if query.Get("nextToken") == "" {
		return request, nil
	}
	decoded, decodeErr := base64.RawURLEncoding.DecodeString(query.Get("nextToken"))
	digits, id, _ := strings.Cut(string(decoded), " ")
	milliseconds, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || decodeErr != nil {
		return request, api.Errorf(sandbox.ErrInvalid, "nextToken is not one that a list gave")
	}
	request.After = &Place{Time: time.UnixMilli(milliseconds), ID: id}
	return request, nil
}

func (r Request) compare(a, b Place) int {
	order := cmp.Or(cmp.Compare(a.Time.UnixMilli(), b.Time.UnixMilli()), strings.Compare(a.ID, b.ID))
	if r.OldestFirst {
		return order
	}
	return -order
}

// Cut sorts the items, and returns those of the page. The token is empty if no more follow.
func Cut[T any](items []T, request Request, placeOf func(T) Place) (onPage []T, nextToken string) {
	if request.After != nil {
		isPassed := func(item T) bool { return request.compare(placeOf(item), *request.After) <= 0 }
		items = slices.DeleteFunc(items, isPassed)
	}
	slices.SortFunc(items, func(a, b T) int { return request.compare(placeOf(a), placeOf(b)) })
	if len(items) <= request.Limit {
		return items, ""
	}
	return items[:request.Limit], placeOf(items[request.Limit-1]).Token()
}
