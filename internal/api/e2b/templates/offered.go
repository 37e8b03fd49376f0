package templates

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// Base names the template of a sandbox that asks for none. It is the host's /usr, unless the operator offers another.
const Base = "base"

// Offer is a template that the operator gives to every tenant. Its name is its id.
type Offer struct {
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"createdAt"`
	Recipe    Recipe    `json:"recipe"`
}

// AsTemplate returns it as a template of no tenant, with one build.
func (o Offer) AsTemplate() Template {
	build := Build{ID: o.Name, CreatedAt: o.CreatedAt, Status: Ready, Recipe: o.Recipe}
	tags := map[string]string{DefaultTag: build.ID}
	return Template{ID: o.Name, Name: o.Name, CreatedAt: o.CreatedAt, Tags: tags, Builds: []Build{build}}
}

// Offers are read from their files at each use, so commands can change them while a server runs.
type Offers struct{ dir string }

// OffersIn returns those of the service's folder.
func OffersIn(dir string) Offers { return Offers{dir: filepath.Join(dir, "offers")} }

func builtInBase() Offer { return Offer{Name: Base, Recipe: Recipe{Image: rootfs.Host}} }

// Add offers a template, in place of any of that name.
func (o Offers) Add(name string, recipe Recipe) error {
	if err := checkWord("name", name); err != nil {
		return err
	}
	return stored.Write(stored.Path(o.dir, name), Offer{Name: name, CreatedAt: Now(), Recipe: recipe})
}

// Remove withdraws a template. For Base, that brings back the built-in one.
func (o Offers) Remove(name string) error {
	if _, err := o.Get(name); err != nil {
		return err
	}
	return stored.Remove(stored.Path(o.dir, name))
}

// Get fails with ErrNoTemplate if there is none of that name.
func (o Offers) Get(name string) (Offer, error) {
	if checkWord("name", name) != nil {
		return Offer{}, notFound(name)
	}
	offer, err := stored.Read[Offer](stored.Path(o.dir, name))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return offer, err
	case name == Base:
		return builtInBase(), nil
	}
	return offer, notFound(name)
}

// All includes Base.
func (o Offers) All() ([]Offer, error) {
	offers, err := stored.ReadAll[Offer](o.dir)
	if !slices.ContainsFunc(offers, func(offer Offer) bool { return offer.Name == Base }) {
		offers = slices.Insert(offers, 0, builtInBase())
	}
	return offers, err
}

// Now is to the millisecond, since clients send times back as they got them.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
