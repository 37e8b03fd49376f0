package router

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

// homesOf lists the nodes that have a tenant's template, lost ones too. A name can have several: a snapshot
// is made beside its sandbox, wherever others of that name are. Each of its tags is then on one of them.
func (c *cluster) homesOf(tenant, text string) []peer {
	name, _, _ := templates.SplitName(text) // no node has a name that is not well formed
	return c.ranked(name, func(n *node) bool { return n.templates[templateKey{tenant, name}] != nil })
}

// source is what a sandbox or a build starts from. It is zero for a template of the operator's, which all nodes have.
type source struct {
	home peer
	loan nodeproto.Loan
}

func (s source) isOnlyAtHome() bool { return s.home.node != nil && s.loan.Pushed == "" }

// findBuild returns the latest build that the text names.
func (rt *Router) findBuild(c *call, text string) (source, error) {
	wanted := nodeproto.Wanted{Tenant: c.caller.Tenant, Template: text}
	homes := rt.cluster.homesOf(wanted.Tenant, text)
	found, err := rt.latestBuild(c.Context(), wanted, homes)
	if err != nil || len(homes) == 0 || found.home.node != nil {
		return found, err
	}
	// It may have just moved, and must not be taken for the operator's of the same name.
	rt.cluster.refresh(c.Context(), (*node).isLive)
	return rt.latestBuild(c.Context(), wanted, rt.cluster.homesOf(wanted.Tenant, text))
}

func (rt *Router) latestBuild(ctx context.Context, wanted nodeproto.Wanted, homes []peer) (found source, _ error) {
	var problem error
	for _, home := range homes {
		var loan nodeproto.Loan
		err := rt.tell(ctx, home, nodeproto.LendPath, nil, wanted, &loan)
		if isLoss(err) {
			loan = rt.cluster.lastLoan(home, wanted)
		}
		if loan.CreatedAt.After(found.loan.CreatedAt) {
			found = source{home: home, loan: loan}
		}
		if err != nil && statusOf(err) != http.StatusNotFound {
			problem = err
		}
	}
	if found.home.node == nil {
		return found, problem
	}
	return found, nil
}

// lastLoan is what a lost node said of a build in its last report, if that was in the registry.
func (c *cluster) lastLoan(home peer, wanted nodeproto.Wanted) nodeproto.Loan {
	name, tag, _ := templates.SplitName(wanted.Template)
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := home.node.templates[templateKey{wanted.Tenant, name}]; entry != nil {
		return entry.Loans[cmp.Or(tag, templates.DefaultTag)]
	}
	return nodeproto.Loan{}
}

var errNotFetched = failf(http.StatusServiceUnavailable, "the template has not come from the registry; try again")

// lendTo has a node fetch another's build, and adds the header that makes it use that.
func (rt *Router) lendTo(c *call, p peer, from source, header http.Header) error {
	if from.home.node == nil || from.home.is(p.node) {
		return nil
	}
	if from.isOnlyAtHome() {
		const problem = "that template is on node %s, and cannot reach node %s until it is in their --registry"
		return failf(http.StatusServiceUnavailable, problem, from.home.id, p.id)
	}
	if err := rt.tell(c.Context(), p, nodeproto.BorrowPath, nil, from.loan, nil); err != nil {
		return errNotFetched
	}
	header.Set(nodeproto.LoanHeader, from.loan.BuildID)
	return nil
}

// askHomes passes a call to the nodes of a template until one knows it. A deletion goes to all.
// If none does, the reports may be old; failing that, it is the operator's or there is none, as any node can say.
func (rt *Router) askHomes(c *call, text string, header http.Header) (answer, peer, error) {
	reply, home, err := rt.askEach(c, rt.cluster.homesOf(c.caller.Tenant, text), header)
	if statusOf(err) != http.StatusNotFound {
		return reply, home, err
	}
	rt.cluster.refresh(c.Context(), (*node).isLive)
	peers := rt.cluster.homesOf(c.caller.Tenant, text)
	if maker := rt.cluster.unheardMakerOf(text); len(peers) == 0 && maker != "" {
		return answer{}, peer{}, errLost(maker) // the SDKs take 404 to mean that it has been deleted
	}
	if len(peers) == 0 {
		peers = rt.cluster.few(c.Context())
		peers = peers[:min(len(peers), 1)]
	}
	return rt.askEach(c, peers, header)
}

// unheardMakerOf returns the node that made a template's id, if that may be one which has yet to answer this router.
func (c *cluster) unheardMakerOf(text string) ids.Node {
	id, _, _ := templates.SplitName(text)
	maker := ids.NodeOf(id)
	if c.lookUp(maker).node != nil || c.missing() == 0 {
		return ""
	}
	return maker
}

func (rt *Router) askEach(c *call, peers []peer, header http.Header) (reply answer, by peer, err error) {
	var notFound, problem error = failf(http.StatusNotFound, "the template was not found"), nil
	for _, p := range peers {
		said, err := rt.ask(c, p, header)
		switch {
		case err == nil && c.Method != http.MethodDelete:
			return said, p, nil
		case err == nil:
			reply, by = said, p
		case statusOf(err) == http.StatusNotFound:
			notFound = err
		default:
			problem = err
		}
	}
	if by.node == nil {
		return reply, by, cmp.Or(problem, notFound)
	}
	return reply, by, problem
}

func (rt *Router) toTemplate(c *call) error {
	reply, _, err := rt.askHomes(c, c.PathValue("id"), nil)
	if err != nil {
		return err
	}
	return c.send(reply)
}

// readTemplate tells two routes apart, since a pattern for the tags would overlap with that for aliases.
func (rt *Router) readTemplate(c *call) error {
	if c.URL.Path == "/templates/"+c.PathValue("id")+"/tags" {
		return rt.listTags(c)
	}
	return rt.toTemplate(c)
}

// deleteTemplate must reach a home that another router has only just given the name.
func (rt *Router) deleteTemplate(c *call) error {
	rt.cluster.refresh(c.Context(), (*node).isLive)
	return rt.toTemplate(c)
}

// requestBuild gives a new name the node that every router would, so that builds which start together meet there.
func (rt *Router) requestBuild(c *call) error {
	var request struct{ Name, Alias string }
	c.peek(&request)
	name, _, _ := templates.SplitName(cmp.Or(request.Name, request.Alias))
	rt.cluster.refresh(c.Context(), (*node).isLive)
	peers := slices.DeleteFunc(rt.cluster.homesOf(c.caller.Tenant, name), func(p peer) bool { return !p.isLive() })
	peers = append(peers, rt.cluster.ranked(c.caller.Tenant+" "+name, (*node).isOpen)...)
	if len(peers) == 0 {
		return errAllDraining
	}
	return rt.relayChange(c, peers[0], nil, nil)
}

// homeByID needs no tenant, since the node checks who asks.
func (rt *Router) homeByID(c *call) (peer, error) {
	id := c.PathValue("id")
	rt.cluster.awaitStart(c.Context())
	if homes := rt.cluster.homesOf("", id); len(homes) > 0 {
		return homes[0], nil
	}
	return rt.nodeOfSandbox(c.Context(), id) // it is too new to have moved
}

func (rt *Router) upload(c *call) error {
	home, err := rt.homeByID(c)
	if err != nil {
		return err
	}
	return rt.forward(c, home)
}

func (rt *Router) startBuild(c *call) error {
	home, err := rt.homeByID(c)
	if err != nil {
		return err
	}
	var plan struct{ FromTemplate string }
	c.peek(&plan)
	header := http.Header{}
	if plan.FromTemplate == "" {
		return rt.relay(c, home, header)
	}
	rt.cluster.refresh(c.Context(), (*node).isLive)
	from, err := rt.findBuild(c, plan.FromTemplate)
	if err != nil {
		return err
	}
	if err := rt.lendTo(c, home, from, header); err != nil {
		return err
	}
	return rt.relay(c, home, header)
}
