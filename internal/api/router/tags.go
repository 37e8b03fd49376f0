package router

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

// heldTag is a tag on one of a name's homes.
type heldTag struct {
	home peer
	nodeproto.Tag
}

// nameOf gives a template's id as its name, by which other nodes know it.
func (c *cluster) nameOf(tenant, text string) string {
	name, _, _ := templates.SplitName(text)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.byID {
		if entry := n.templates[templateKey{tenant, name}]; entry != nil {
			return cmp.Or(entry.Name, name)
		}
	}
	return name
}

// findTags says where some tags of a template are now.
func (c *cluster) findTags(ctx context.Context, tenant, text string, tags []string) (held []heldTag) {
	c.refresh(ctx, (*node).isLive)
	name := c.nameOf(tenant, text)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.byID {
		entry := n.templates[templateKey{tenant, name}]
		for _, tag := range tags {
			if entry != nil && entry.Tags[tag] != "" {
				found := nodeproto.Tag{Tenant: tenant, TemplateID: entry.ID, Tag: tag, BuildID: entry.Tags[tag]}
				held = append(held, heldTag{n.peer(), found})
			}
		}
	}
	return held
}

// takeTags finishes the move of tags to a node. It takes only those that were found before the move, or two
// calls that give one tag on two nodes would take it from each other, and both snapshots would be gone.
func (rt *Router) takeTags(ctx context.Context, keeper peer, before []heldTag) {
	ctx = context.WithoutCancel(ctx) // the keeper has them, even if the client has gone
	for _, held := range before {
		if !held.home.is(keeper.node) {
			// If a tag stays on two nodes, the later build counts.
			_ = rt.tell(ctx, held.home, nodeproto.YieldPath, nil, held.Tag, nil)
		}
	}
}

func (rt *Router) snapshot(c *call) error {
	p, err := rt.nodeOfSandbox(c.Context(), c.PathValue("id"))
	if err != nil {
		return err
	}
	var request struct{ Name string }
	c.peek(&request)
	var before []heldTag
	if _, tag, err := templates.SplitName(request.Name); err == nil {
		tags := []string{cmp.Or(tag, templates.DefaultTag)}
		before = rt.cluster.findTags(c.Context(), c.caller.Tenant, request.Name, tags)
	}
	return rt.relayChange(c, p, nil, func() { rt.takeTags(c.Context(), p, before) })
}

func (rt *Router) addTags(c *call) error {
	var request struct {
		Target string
		Tags   []string
	}
	c.peek(&request)
	tags, _ := templates.CleanTags(request.Tags) // the node says what is wrong with them
	before := rt.cluster.findTags(c.Context(), c.caller.Tenant, request.Target, tags)
	// A tag that is on two nodes must mean the same build here as in a create.
	from, _ := rt.findBuild(c, request.Target) // with none, the homes say why
	var reply answer
	var err error
	home := from.home
	if home.node != nil {
		reply, err = rt.ask(c, home, nil)
	} else {
		reply, home, err = rt.askHomes(c, request.Target, nil)
	}
	if err != nil {
		return err
	}
	rt.takeTags(c.Context(), home, before)
	return c.send(reply)
}

func (rt *Router) removeTags(c *call) error {
	var request struct{ Name string }
	c.peek(&request)
	rt.cluster.refresh(c.Context(), (*node).isLive)
	reply, _, err := rt.askHomes(c, request.Name, nil)
	if err != nil {
		return err
	}
	return c.send(reply)
}

// listTags merges those of a name's homes.
func (rt *Router) listTags(c *call) error {
	rt.cluster.refresh(c.Context(), (*node).isLive)
	homes := rt.cluster.homesOf(c.caller.Tenant, c.PathValue("id"))
	if len(homes) < 2 {
		return rt.toTemplate(c)
	}
	type listedTag struct {
		Tag       string    `json:"tag"`
		BuildID   string    `json:"buildID"`
		CreatedAt time.Time `json:"createdAt"`
	}
	latest := map[string]listedTag{}
	for _, home := range homes {
		var listed []listedTag
		reply, err := rt.ask(c, home, nil)
		if err == nil {
			err = json.Unmarshal(reply.body, &listed)
		}
		if err != nil && statusOf(err) != http.StatusNotFound {
			return err
		}
		for _, next := range listed {
			if next.CreatedAt.After(latest[next.Tag].CreatedAt) {
				latest[next.Tag] = next
			}
		}
	}
	merged := slices.AppendSeq([]listedTag{}, maps.Values(latest))
	slices.SortFunc(merged, func(a, b listedTag) int { return cmp.Compare(a.Tag, b.Tag) })
	return c.sendJSON(http.StatusOK, merged)
}
