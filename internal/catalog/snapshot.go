package catalog

// Values returns the cached records as they were at one revision, in no order.
// It costs far less than All does.
func (t *Table[K, V]) Values() []V {
	t.catalog.mu.RLock()
	defer t.catalog.mu.RUnlock()
	values := make([]V, 0, len(t.rows))
	for _, row := range t.rows {
		values = append(values, row.Value)
	}
	return values
}
