package api

// Replied says that a temporary queue has taken a reply.
type Replied struct {
	Address string `json:"address"`
}
