package tenants

// KeyHashes lists those of a tenant's keys that are not revoked. If the roll cannot be read, it has none.
func (l *Live) KeyHashes(tenant string) (hashes []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refresh() != nil {
		return nil
	}
	if tenant == Default && l.givenHash != "" {
		hashes = append(hashes, l.givenHash)
	}
	for hash, key := range l.keys {
		if key.Tenant == tenant {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}
