package kafka

func txnAPIs() []api {
	return []api{
		handle(0, 5, 4*kib, (*request).initProducerID),
	}
}
