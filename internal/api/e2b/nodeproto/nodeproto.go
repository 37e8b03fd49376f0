// Package nodeproto is what routers and nodes say to each other, beside the calls of clients that pass between them.
package nodeproto

import (
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

// A node believes these headers only from a router. A router passes none on from a client, nor a node to a sandbox.
const (
	// KeyHeader holds the router's key.
	KeyHeader = "Nativesandbox-Router-Key"
	// ClientHeader holds the client's address. Only a router's own calls lack it.
	ClientHeader = "Nativesandbox-Client"
	// ElsewhereHeader holds what the caller's tenant has on other nodes, as the JSON of api.Holdings.
	ElsewhereHeader = "Nativesandbox-Elsewhere"
	// LoanHeader names the borrowed build that stands for the template of a create, or for the base of a build.
	LoanHeader = "Nativesandbox-Loan"
	// ReplayHeader has a create answer only if its idempotency key is known.
	ReplayHeader = "Nativesandbox-Replay"
)

// Headers lists them all.
var Headers = []string{KeyHeader, ClientHeader, ElsewhereHeader, LoanHeader, ReplayHeader}

// The routes that only routers may call. Each is a POST of JSON.
const (
	ReportPath  = "/node/report"  // the last Report.Catalog gives a Report
	CallerPath  = "/node/caller"  // a client's key gives a Caller
	SignerPath  = "/node/signer"  // a SignedCall gives the id of its sandbox
	YieldPath   = "/node/yield"   // takes a Tag that another node has been given
	LendPath    = "/node/lend"    // a Wanted gives a Loan
	BorrowPath  = "/node/borrow"  // takes a Loan
	LeavingPath = "/node/leaving" // gives some templates of a node that drains
	AdoptPath   = "/node/adopt"   // takes one of those to another node
	ReleasePath = "/node/release" // and then removes it from the first
)

// Room says how full a node is.
type Room struct {
	Node     ids.Node     `json:"node"`
	Draining bool         `json:"draining"`
	Held     api.Holdings `json:"held"`
	Ceilings api.Holdings `json:"ceilings"`
	Host     api.HostRoom `json:"host"`
}

// Report is all that a router knows of a node.
type Report struct {
	Room
	// Tenants counts only the sandboxes that have started, since a router knows of those that it is starting.
	Tenants     map[string]api.Holdings `json:"tenants"`
	HasRegistry bool                    `json:"hasRegistry"`
	// Catalog changes with the templates, which are left out if the router has them.
	Catalog   string  `json:"catalog"`
	Templates []Entry `json:"templates,omitempty"`
}

// Entry is what a router knows of a template.
type Entry struct {
	Tenant string `json:"tenant"`
	ID     string `json:"id"`
	Name   string `json:"name,omitempty"`
	// Tags has the ids of its builds.
	Tags map[string]string `json:"tags,omitempty"`
	// Loans are its builds that are in the registry, by tag. With them it can be used while its node is lost.
	Loans map[string]Loan `json:"loans,omitempty"`
}

// Tag is a tag of a template, with the build that it named at one moment.
type Tag struct {
	Tenant     string `json:"tenant"`
	TemplateID string `json:"templateId"`
	Tag        string `json:"tag"`
	BuildID    string `json:"buildId"`
}

// Caller is the owner of a key.
type Caller struct {
	Tenant   string       `json:"tenant"`
	Ceilings api.Holdings `json:"ceilings"`
}

// SignedCall is a request for a signed URL, which names no sandbox.
type SignedCall struct {
	Method string `json:"method"`
	Query  string `json:"query"`
}

// Wanted names a build of a tenant's, as NAME[:TAG] or ID[:TAG].
type Wanted struct {
	Tenant   string `json:"tenant"`
	Template string `json:"template"`
}

// Loan is what another node needs to start sandboxes from a build.
type Loan struct {
	Tenant    string    `json:"tenant"`
	BuildID   string    `json:"buildId"`
	CreatedAt time.Time `json:"createdAt"`
	// Pushed is where its files are in the registry. Until they are, it cannot be borrowed, and Template is empty.
	Pushed   string             `json:"pushed,omitempty"`
	Template templates.Resolved `json:"template"`
}
