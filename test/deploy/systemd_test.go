package deploy_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestUnitIsValidAndStartsACluster(t *testing.T) {
	needTools(t)
	unit := read(t, deployDir+"systemd/millrace.service")
	installed := write(t, filepath.Join(t.TempDir(), "millrace.service"), strings.ReplaceAll(unit, "/usr/local/bin/millrace", proc.Binary(t)))
	// It only warns of a key that it does not know.
	if stdout, stderr, err := try(t, nil, "systemd-analyze", "verify", installed); err != nil || strings.Contains(stdout+stderr, "millrace") {
		t.Fatalf("systemd-analyze verify: %v\n%s%s", err, stdout, stderr)
	}
	// Exposure is from 0 to 100, and 96 for a unit that restricts nothing.
	tool(t, nil, "systemd-analyze", "security", "--offline=true", "--threshold=20", installed)

	const credentials = "/run/credentials/millrace.service"
	unit = strings.NewReplacer("\\\n", "", "${CREDENTIALS_DIRECTORY}", credentials).Replace(unit)
	secrets := map[string]string{"/etc/millrace/admin-password": adminPassword + "\n", "/etc/millrace/cluster-secret": clusterSecret + "\n"}
	s := site{T: t}
	for i := 1; i <= 3; i++ {
		m := newMachine(fmt.Sprintf("node%d.example.com", i))
		m.args = strings.Fields(regexp.MustCompile(`(?m)^ExecStart=\S+(.*)`).FindStringSubmatch(unit)[1])
		for _, load := range regexp.MustCompile(`(?m)^LoadCredential=(.*):(.*)`).FindAllStringSubmatch(unit, -1) {
			m.files[credentials+"/"+load[1]] = secrets[load[2]]
		}
		m.files["/etc/millrace/millrace.yaml"] = strings.NewReplacer(
			"# advertise: node1.example.com", "advertise: "+m.names[0], "# cluster:", "cluster:", "# zone:", "zone:",
		).Replace(read(t, deployDir+"systemd/millrace.yaml"))
		s.machines = append(s.machines, m)
	}
	s.start()
	s.use(always(9092))
}
