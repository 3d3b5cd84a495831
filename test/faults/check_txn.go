package faults

// checkTransactions first sees a transaction's writes as plain ones that were
// acknowledged if it committed, and then adds what only transactions promise.
func checkTransactions(t Transactional) []Anomaly {
	h := &History{Reads: map[string][]Read{"the committed reader": t.Read}, Final: t.Final}
	outcomes := map[Message]Outcome{}
	for _, txn := range t.Transactions {
		for _, w := range txn.Writes {
			w.Acknowledged, outcomes[w.Message] = txn.Outcome == Committed, txn.Outcome
			h.Writes = append(h.Writes, w)
		}
	}
	c := checkRecords(h)
	for _, reads := range [][]Read{t.Read, t.Final, t.Copies} {
		for _, r := range reads {
			if outcome, sent := outcomes[r.Message]; sent && outcome != Committed && outcome != InDoubt {
				c.report(AbortedRead, "%v, whose transaction was %s, at %v", r.Message, outcome, r.Place)
			}
		}
	}
	for _, txn := range t.Transactions {
		c.checkWhole(txn)
	}
	for _, e := range t.Extents {
		if e.Stable != e.End {
			c.report(Hanging, "partition %d of %s is stable to %d of %d", e.Partition, e.Topic, e.Stable, e.End)
		}
	}
	c.checkCopies(t.Copies)
	return c.anomalies
}

func (c *checker) checkWhole(txn Transaction) {
	var present, absent []Write
	for _, w := range txn.Writes {
		if _, ok := c.place[w.Message]; ok {
			present = append(present, w)
		} else {
			absent = append(absent, w)
		}
	}
	if len(present) > 0 && len(absent) > 0 {
		c.report(Torn, "%v is at %v, and %v is not at %v (%s, %v)",
			present[0].Message, present[0].Place, absent[0].Message, absent[0].Place, txn.Outcome, absent[0].Span)
	}
	if txn.Outcome == Fenced && txn.Acknowledged {
		c.report(ZombieCommit, "the transaction of %v (%v)", txn.Writes[0].Message, txn.Writes[0].Span)
	}
}

// checkCopies shows that offsets commit with their transaction and only with it:
// else the group would skip a record, or copy it again.
func (c *checker) checkCopies(copies []Read) {
	times := map[Message]int{}
	for _, r := range copies {
		times[r.Message]++
		if _, ok := c.place[r.Message]; !ok {
			c.report(NotCopiedOnce, "%v is in the copy at %v, and not in the original", r.Message, r.Place)
		}
	}
	for _, r := range c.Final {
		if n := times[r.Message]; n != 1 {
			c.report(NotCopiedOnce, "%v at %v was copied %d times", r.Message, r.Place, n)
		}
	}
}
