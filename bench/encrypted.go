//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"time"
)

// millraceEncrypted is Millrace with encryption at rest.
const millraceEncrypted server = "millrace-encrypted"

func encryptedRows() []row {
	servers := []server{theMillrace, millraceEncrypted}
	return []row{
		loadRow("encrypted", workload("wide"), 5, 2*time.Second, 4*time.Second, servers, costsAtMost(0.15)),
		loadRow("encrypted-consume", consuming(workload("wide")), 3, 2*time.Second, 4*time.Second, servers),
	}
}

func costsAtMost(share float64) target {
	return func(t *table) verdict {
		got, bound := t.median(millraceEncrypted, messageRate), (1-share)*t.median(theMillrace, messageRate)
		return verdict{messageRate, fmt.Sprintf("%s at least %s × %s", millraceEncrypted, figure(1-share), theMillrace), got, bound, got >= bound}
	}
}

// encrypted is a single node with a master key of its own.
type encrypted struct{ millrace }

func (e encrypted) prepare(ctx context.Context, c *cluster, n *node) ([]string, error) {
	argv, err := e.millrace.prepare(ctx, c, n)
	if err != nil {
		return nil, err
	}
	key, path := make([]byte, 32), n.dir+".key"
	rand.Read(key)
	return append(argv, "--master-key-file", path), os.WriteFile(path, []byte(base64.StdEncoding.EncodeToString(key)), 0o600)
}
