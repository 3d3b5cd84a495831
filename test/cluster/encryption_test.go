package cluster

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-io/millrace/client"
	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// newKey is what `openssl rand -base64 32` prints.
func newKey() string {
	key := make([]byte, 32)
	rand.Read(key)
	return base64.StdEncoding.EncodeToString(key) + "\n"
}

func newFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// onDisk returns the texts that are in some file of the nodes.
func onDisk(t *testing.T, texts []string, nodes ...*proc.Node) (found []string) {
	t.Helper()
	var files []string
	for _, n := range nodes {
		files = slices.AppendSeq(files, maps.Values(contents(t, n.DataDir)))
	}
	for _, text := range texts {
		if slices.ContainsFunc(files, func(file string) bool { return strings.Contains(file, text) }) {
			found = append(found, text)
		}
	}
	return found
}

func encryptionOf(t *testing.T, n *proc.Node) api.Encryption {
	t.Helper()
	e, err := apiClient(t, n).Encryption(patient(t))
	must(t, err)
	return e
}

func TestWhatUsersWriteIsOnDiskOnlyWithoutEncryption(t *testing.T) {
	t.Parallel()
	for _, encrypted := range []bool{true, false} {
		t.Run(fmt.Sprint("encrypted=", encrypted), func(t *testing.T) {
			t.Parallel()
			n := proc.NewNode(t, "--webhook-allow", "127.0.0.1")
			if encrypted {
				n.Args = append(n.Args, "--master-key-file", newFile(t, "\ufeff# made today\r\n"+strings.TrimSpace(newKey())+"\r\n"))
			}
			texts := writeEverywhere(t, n.Start())
			var want []string
			if !encrypted {
				want = texts
			}
			if got := onDisk(t, texts, n); !slices.Equal(got, want) {
				t.Fatalf("the files hold %q, want %q", got, want)
			}
			if l := given(inspect(t, n.DataDir))(t); !slices.ContainsFunc(l, func(l stored) bool { return l.Header.Purpose == "checkpoint" }) {
				t.Fatal("no checkpoint was among them")
			}
		})
	}
}

func given[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

// writeEverywhere sends texts down each path that ends on a disk, checks that they
// come back after a restart and after a crash, and stops the node.
func writeEverywhere(t *testing.T, n *proc.Node) []string {
	ctx := patient(t)
	key, value, header, job, group := rand.Text(), rand.Text(), rand.Text(), rand.Text(), rand.Text()
	c := given(client.New(client.Config{Server: n.HTTP}))(t)
	defer c.Close()

	// Deduplication and compaction each cut a record out of this batch, and store the rest anew.
	operate(t, n, "topic", "create", "table", "-c", "cleanup.policy=compact", "-c", "segment.ms=1", "-c", "dedup.window.ms=60000")
	kept := client.Message{ID: "kept", Key: []byte(key), Value: []byte(value), Headers: []client.Header{{Name: "h", Value: []byte(header)}}}
	given(c.Topic("table").Publish(ctx, client.Message{Key: kept.Key, Value: []byte("superseded")}, kept, kept))(t)

	q := given(c.EnsureQueue(ctx, "jobs", client.Terms{}))(t)
	given(q.Publish(ctx, client.Message{Value: []byte(job)}))(t)
	must(t, given(q.Receive(ctx, 20*time.Second, client.Options{}))(t)[0].Reject(ctx, "it failed"))

	signed := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte(hookSecret))
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		signed <- fmt.Sprint(string(body), r.Header.Get("Webhook-Signature") == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}))
	defer hook.Close()
	operate(t, n, "queue", "create", "hooked", "--webhook", hook.URL, "--webhook-secret-file", newFile(t, hookSecret))

	operate(t, n, "sub", "seek", group, "--to", "1", "--topic", "table", "--yes")
	n.Stop() // This makes a checkpoint.
	n.Start()
	proc.Eventually(t, func() error {
		if got := operate(t, n, "consume", "table", "--until", "end"); got != value+"\n" {
			return fmt.Errorf("the table holds %q", got)
		}
		return lacks(operate(t, n, "dlq", "peek", "jobs"), job)
	})
	n.Kill()
	n.Start()
	wantText(t, operate(t, n, "consume", "table", "--until", "end", "-o", "json"), key, value, header)
	wantText(t, operate(t, n, "sub", "list"), group)
	given(proc.Run(t, "ping", "produce", "queue.hooked", "--server", n.HTTP))(t)
	select {
	case got := <-signed:
		if got != "pingtrue" {
			t.Fatalf("the webhook's body, and whether it was signed: %s", got)
		}
	case <-ctx.Done():
		t.Fatal("the webhook was not called")
	}
	n.Stop()
	return []string{key, value, header, job, group, hookSecret}
}

func TestWrongOrMissingMasterKeyHarmsNothing(t *testing.T) {
	t.Parallel()
	right := []string{"--master-key-file", newFile(t, newKey())}
	n := proc.NewNode(t, right...).Start()
	newTopic(t, n, "mail", -1)
	sent := post(t, n, "mail", "a", 30)
	id := encryptionOf(t, n).MasterKeys[0]
	n.Kill()

	disk := func() map[string]string {
		files := contents(t, filepath.Join(n.DataDir, "disk"))
		delete(files, filepath.Join(n.DataDir, "disk", "lock")) // It names the last process.
		return files
	}
	before := disk()
	for text, args := range map[string][]string{
		"give --master-key-file with the key whose id is " + id: nil,
		"needs the key whose id is " + id:                       {"--master-key-file", newFile(t, newKey())},
		"line 1 is not 32 bytes":                                {"--master-key-file", newFile(t, "hunter2")},
		"no such file":                                          {"--master-key-file", filepath.Join(t.TempDir(), "absent")},
	} {
		n.Args = args
		wantRefusal(t, n, 1, text)
	}
	if !maps.Equal(before, disk()) {
		t.Fatal("the disk was changed")
	}
	wantText(t, offline(t, "inspect", n.DataDir), id)

	// The node's own copy of the wrapped keys outlives the metadata.
	must(t, os.RemoveAll(filepath.Join(n.DataDir, "etcd")))
	recovery := []string{"cluster", "recover", "--data-dir", n.DataDir, "--without-metadata", "--yes"}
	keys := filepath.Join(n.DataDir, "keys.json")
	must(t, os.Rename(keys, keys+".away"))
	wantFailure(t, "copy keys.json from any node", recovery...)
	must(t, os.Rename(keys+".away", keys))
	wantText(t, offline(t, recovery...), "holding key "+id)
	n.Args = right
	wantLetters(t, n.Start(), "recovered-64", sent)
}

// A cluster in the clear gets its secret and its key, and rotates the key, without losing a message.
func TestRunningClusterIsEncryptedAndRotatesItsKey(t *testing.T) {
	t.Parallel()
	nodes := proc.NewCluster(t, 3)
	brokers, storage := nodes[:2], nodes[2]
	storage.Args = append(storage.Args, "--roles", "storage")
	proc.Start(nodes...)
	newTopic(t, nodes[0], "mail", -1)
	sent := post(t, nodes[0], "mail", "clear", 30)
	secret := newFile(t, newKey())
	for _, n := range nodes {
		n.Kill()
		n.Args = append(n.Args, "--cluster-secret-file", secret)
	}
	oldKey, nextKey := newKey(), newKey()
	files := []string{newFile(t, oldKey), newFile(t, oldKey)}
	nodes[0].Args = append(nodes[0].Args, "--master-key-file", files[0])
	proc.Start(nodes...)
	if e := encryptionOf(t, nodes[0]); e.On || len(e.WaitingFor) != 1 {
		t.Fatalf("with one broker lacking the key: %+v", e)
	}

	c := startCounter(t, brokers...)
	nodes[1].Stop()
	nodes[1].Args = append(nodes[1].Args, "--master-key-file", files[1])
	nodes[1].Start()
	first := encryptionOf(t, nodes[0])
	maps.Copy(sent, post(t, nodes[0], "mail", "encrypted", 30))

	must(t, os.WriteFile(files[0], []byte(nextKey+oldKey), 0o600))
	wantFailure(t, "first in the --master-key-file of node "+idOf(t, nodes[1]), "encryption", "rotate", "--server", nodes[0].HTTP)
	must(t, os.WriteFile(files[1], []byte(nextKey+oldKey), 0o600))
	operate(t, nodes[0], "encryption", "rotate")
	second := encryptionOf(t, storage)
	if !first.On || len(second.MasterKeys) != 1 || second.MasterKeys[0] == first.MasterKeys[0] || second.TenantKeys != 1 {
		t.Fatalf("the rotation went from %+v to %+v", first, second)
	}
	wantText(t, operate(t, nodes[1], "encryption", "status"), second.MasterKeys[0])
	c.progress()

	nodes[0].Kill()
	c.progress()
	must(t, os.WriteFile(files[0], []byte(oldKey), 0o600))
	wantRefusal(t, nodes[0], 1, "needs the key whose id is "+second.MasterKeys[0])
	must(t, os.WriteFile(files[0], []byte(nextKey), 0o600))
	nodes[0].Start()
	nodes[1].Kill()
	c.progress()
	c.verify(nodes[0])
	wantLetters(t, nodes[0], "mail", sent)

	nodes[0].Kill()
	wantFailure(t, "the cluster still runs at "+storage.Peer, "cluster", "recover", "--data-dir", nodes[0].DataDir, "--yes")
	storage.Kill()
	texts := []string{"<clear ", "<encrypted ", strings.TrimSpace(oldKey), strings.TrimSpace(nextKey), "PRIVATE KEY"}
	if got := onDisk(t, texts, nodes...); !slices.Equal(got, texts[:1]) {
		t.Fatalf("the files hold %q", got)
	}
}

func TestADeletedTenantsKeyGoesWithIt(t *testing.T) {
	t.Parallel()
	n := proc.NewNode(t, "--master-key-file", newFile(t, newKey())).Start()
	write := func(namespace, text string) {
		given(proc.Run(t, text, "produce", "mail", "-N", namespace, "--server", n.HTTP))(t)
	}
	wantKeys := func(want int) {
		t.Helper()
		if got := encryptionOf(t, n).TenantKeys; got != want {
			t.Fatalf("there are %d tenants' keys, want %d", got, want)
		}
	}
	operate(t, n, "tenant", "create", "acme")
	write("acme/default", "doomed")
	write("public/default", "kept")
	wantKeys(2)
	given(apiClient(t, n).DeleteTenant(patient(t), "acme", true, false))(t)
	wantKeys(1)

	// Replay now meets a batch that nobody can decrypt.
	n.Kill()
	n.Start()
	operate(t, n, "tenant", "create", "acme")
	write("acme/default", "fresh")
	wantKeys(2)
	for namespace, want := range map[string]string{"acme/default": "fresh\n", "public/default": "kept\n"} {
		if got := operate(t, n, "consume", "mail", "-N", namespace, "--until", "end"); got != want {
			t.Fatalf("%s holds %q, want %q", namespace, got, want)
		}
	}
}
