package tenants

// HasKey says whether a tenant has a key that is not revoked. If the roll cannot be read, none has.
func (l *Live) HasKey(tenant string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refresh() != nil {
		return false
	}
	if tenant == Default && l.givenHash != "" {
		return true
	}
	for _, key := range l.keys {
		if key.Tenant == tenant {
			return true
		}
	}
	return false
}
