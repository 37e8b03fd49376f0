package e2b

import (
	"context"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/tenants"
)

// warmBase starts spares of the template that a client gets if it names none, so that the first create is quick too.
func (s *Server) warmBase(ctx context.Context) {
	if s.options.BaseSpares == 0 {
		return
	}
	base, err := s.catalog.Resolve(tenants.Default, templates.Base)
	if err == nil {
		who := base.Recipe.Grant(s.principal(tenants.Default))
		spec := base.Recipe.Spec("")
		spec.Preparation = base.Recipe.Preparation()
		err = s.service.WarmForTenant(ctx, who, spec, s.options.BaseSpares)
	}
	if err != nil && ctx.Err() == nil {
		s.options.Log.Warn("cannot start sandboxes ahead, so creates are slower", "error", err)
	}
}
