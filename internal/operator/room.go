package operator

// Room returns the size of this node's disks, how much of that is free, and
// whether the node is being drained, and so takes no new data.
func (o *Operator) Room() (totalBytes, freeBytes int64, draining bool) {
	for _, s := range o.Ledgers.Stores {
		space := s.Space()
		totalBytes, freeBytes = totalBytes+space.TotalBytes, freeBytes+space.FreeBytes
	}
	return totalBytes, freeBytes, o.catalog.Nodes.Get(o.Ledgers.Members.Self).Value.Draining
}
