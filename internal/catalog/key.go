package catalog

// KeyID names a data key wherever it was used. It is drawn at random, so that a
// recovery from stale metadata cannot reuse one, and is never 0.
type KeyID uint32

// Key is a key that encrypts stored data: a tenant's, or the cluster's.
type Key struct {
	// Tenant is empty for the cluster's key.
	Tenant string `json:"tenant,omitempty"`
	ID     KeyID  `json:"id"`
	// Master is the id of the master key that Wrapped is encrypted with.
	Master  string `json:"master"`
	Wrapped []byte `json:"wrapped"`
}

// KeyByID returns a tenant's key or the cluster's, unless it has been destroyed.
func (c *Catalog) KeyByID(id KeyID) (Key, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	key, ok := c.keysByID[id]
	return key, ok
}

// Encrypted reports whether encryption at rest is on. It takes no lock.
func (c *Catalog) Encrypted() bool { return c.encrypted.Load() }

// KeysChanged is Changed for the keys alone.
func (c *Catalog) KeysChanged() <-chan struct{} {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.keysChanged
}

func (c *Catalog) addKeyTables() {
	c.keysChanged = make(chan struct{})
	c.ClusterKey = newTable(c, "encryption", func(Key) string { return Only })
	c.Keys = newTable(c, "keys", func(k Key) string { return k.Tenant })
	c.ClusterKey.changed, c.Keys.changed, c.keysByID = c.indexKey, c.indexKey, map[KeyID]Key{}
}

func (c *Catalog) indexKey(before, after Versioned[Key]) {
	close(c.keysChanged)
	c.keysChanged = make(chan struct{})
	delete(c.keysByID, before.Value.ID)
	if after.Exists() {
		c.keysByID[after.Value.ID] = after.Value
		c.encrypted.Store(true)
	}
}
