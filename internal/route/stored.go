package route

// Stored returns the bytes that this node's shards keep for each metered
// namespace, and how many shards that covers.
func (r *Router) Stored() (namespaces map[string]int64, shards int) {
	namespaces = map[string]int64{}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, h := range r.hosts {
		if h.shard == nil {
			continue
		}
		stored, counted := h.shard.Stored()
		if counted {
			shards++
		}
		for namespace, bytes := range stored {
			namespaces[namespace] += bytes
		}
	}
	return namespaces, shards
}
