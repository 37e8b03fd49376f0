package router

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

var errNoHeir = errors.New("every other node is draining or lost, has no --registry, or has a template of that name")

// moveTemplates finds new homes for those of nodes that drain, until ctx ends. Every router does so, and they
// agree on the home. A template is adopted before it is released, so a router that dies half-way loses nothing.
func (rt *Router) moveTemplates(ctx context.Context) {
	mustLeave := func(n *node) bool {
		return n.isLive() && n.report.Draining && n.report.HasRegistry && len(n.templates) > 0
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reportInterval):
		}
		for _, from := range rt.cluster.where(mustLeave) {
			rt.moveSome(ctx, from)
		}
	}
}

func (rt *Router) moveSome(ctx context.Context, from peer) {
	var leaving []templates.Template
	if err := rt.tell(ctx, from, nodeproto.LeavingPath, nil, struct{}{}, &leaving); err != nil {
		return // the next round asks again
	}
	for _, template := range leaving {
		err := rt.move(ctx, template, from)
		isMovedByAnother := statusOf(err) == http.StatusNotFound
		if err != nil && !isMovedByAnother {
			rt.options.Log.Warn("a template cannot leave its node yet",
				"template", template.ID, "node", from.id, "error", err)
		}
	}
}

func (rt *Router) move(ctx context.Context, template templates.Template, from peer) error {
	heirs := rt.cluster.ranked(template.ID, func(n *node) bool {
		namesake := n.templates[templateKey{template.Tenant, template.Name}]
		return n.isOpen() && n.report.HasRegistry && (namesake == nil || namesake.ID == template.ID)
	})
	if len(heirs) == 0 {
		return errNoHeir
	}
	if err := rt.tell(ctx, heirs[0], nodeproto.AdoptPath, nil, template, nil); err != nil {
		return err
	}
	rt.cluster.refresh(ctx, heirs[0].is)
	defer from.node.askSoon()
	return rt.tell(ctx, from, nodeproto.ReleasePath, nil, template, nil)
}
