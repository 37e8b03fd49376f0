package router

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/page"
)

// missingHeader counts the nodes that a list or a sum leaves out, since they cannot be reached.
const missingHeader = "Nativesandbox-Missing-Nodes"

// item is a sandbox, a snapshot or a template in a list, which is passed on as the node wrote it.
type item struct {
	text  json.RawMessage
	place page.Place
}

func (i item) MarshalJSON() ([]byte, error) { return i.text, nil }

func (i *item) UnmarshalJSON(text []byte) error {
	var fields struct {
		SandboxID, SnapshotID, TemplateID string
		StartedAt, CreatedAt              time.Time
	}
	err := json.Unmarshal(text, &fields)
	i.text = slices.Clone(text)
	i.place.ID = cmp.Or(fields.SandboxID, fields.SnapshotID, fields.TemplateID)
	i.place.Time = cmp.Or(fields.StartedAt, fields.CreatedAt)
	return err
}

func placeOf(i item) page.Place { return i.place }

// gather is askAll for a call that is answered with what the live nodes have.
func (rt *Router) gather(c *call, take func(answer) error) error {
	missing, err := rt.askAll(c, take)
	if missing > 0 {
		c.writer.Header().Set(missingHeader, strconv.Itoa(missing))
	}
	return err
}

// merge keeps only a page of the items as they come. It lists once what several nodes have, such as `base`.
func (rt *Router) merge(c *call, request page.Request) (items []item, hasMore bool, err error) {
	items = []item{}
	seen := map[string]bool{}
	err = rt.gather(c, func(reply answer) error {
		var more []item
		if err := json.Unmarshal(reply.body, &more); err != nil {
			return err
		}
		for _, next := range more {
			if !seen[next.place.ID] {
				seen[next.place.ID] = true
				items = append(items, next)
			}
		}
		hasMore = hasMore || reply.header.Get(page.Header) != "" || len(items) > request.Limit
		if len(items) > request.Limit {
			items, _ = page.Cut(items, request, placeOf)
		}
		return nil
	})
	items, _ = page.Cut(items, request, placeOf)
	return items, hasMore, err
}

func (rt *Router) listPage(c *call) error {
	request, err := page.Parse(c.URL.Query())
	if err != nil {
		return failf(http.StatusBadRequest, "%v", err)
	}
	items, hasMore, err := rt.merge(c, request)
	if err != nil {
		return err
	}
	if hasMore && len(items) > 0 {
		c.writer.Header().Set(page.Header, items[len(items)-1].place.Token())
	}
	return c.sendJSON(http.StatusOK, items)
}

// listAll serves the older routes, which have no pages.
func (rt *Router) listAll(c *call) error {
	items, _, err := rt.merge(c, page.Request{Limit: math.MaxInt, OldestFirst: c.URL.Path == "/templates"})
	if err != nil {
		return err
	}
	return c.sendJSON(http.StatusOK, items)
}

func (rt *Router) latestSamples(c *call) error {
	type samples struct {
		Sandboxes map[string]json.RawMessage `json:"sandboxes"`
	}
	all := samples{Sandboxes: map[string]json.RawMessage{}}
	err := rt.gather(c, func(reply answer) error {
		var some samples
		err := json.Unmarshal(reply.body, &some)
		maps.Copy(all.Sandboxes, some.Sandboxes)
		return err
	})
	if err != nil {
		return err
	}
	return c.sendJSON(http.StatusOK, all)
}

func (rt *Router) quota(c *call) error {
	var quota struct {
		Tenant   string       `json:"tenant"`
		Held     api.Holdings `json:"held"`
		Ceilings api.Holdings `json:"ceilings"`
		Rate     float64      `json:"rate"`
	}
	err := rt.gather(c, func(reply answer) error {
		before := quota.Held
		err := json.Unmarshal(reply.body, &quota)
		quota.Held = quota.Held.Plus(before)
		return err
	})
	if err != nil {
		return err
	}
	return c.sendJSON(http.StatusOK, quota)
}
