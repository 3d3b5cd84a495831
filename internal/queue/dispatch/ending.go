package dispatch

// Ending is how a lease ended.
type Ending string

// The endings. An Enlisted message is accepted if its transaction commits, and an
// Abandoned one's consumer left.
const (
	Accepted  Ending = "accepted"
	Enlisted  Ending = "accepted-in-transaction"
	Released  Ending = "released"
	Returned  Ending = "returned"
	Rejected  Ending = "rejected"
	TimedOut  Ending = "timed-out"
	Abandoned Ending = "abandoned"
)

// endings leaves out Extend, which ends nothing.
var endings = [...]Ending{Accept: Accepted, AcceptThrough: Accepted, Release: Released, Return: Returned, Reject: Rejected}

func (c *Cursor) ended(h hold, how Ending, reason string) {
	if c.p.LeaseEnded != nil && h.state == Leased {
		c.p.LeaseEnded(c.id, h.Range, how, reason)
	}
}
