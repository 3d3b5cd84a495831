package deploy_test

import (
	"debug/elf"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/test/internal/proc"
)

// instruction returns what follows the last use of a word in the Dockerfile.
func instruction(t *testing.T, word string) (rest string) {
	t.Helper()
	for line := range strings.Lines(read(t, deployDir+"Dockerfile")) {
		if after, ok := strings.CutPrefix(line, word+" "); ok {
			rest = strings.TrimSpace(after)
		}
	}
	return rest
}

func command(t *testing.T, word string) (argv []string) {
	t.Helper()
	text := instruction(t, word)
	equal(t, json.Unmarshal([]byte(text[strings.IndexByte(text, '['):]), &argv), nil)
	return argv
}

// newContainer returns a machine with the image's variables and command.
func newContainer(t *testing.T, names ...string) *machine {
	m := newMachine(names...)
	equal(t, command(t, "ENTRYPOINT"), []string{"millrace"})
	m.args = command(t, "CMD")
	for pair := range strings.FieldsSeq(instruction(t, "ENV")) {
		name, value, _ := strings.Cut(pair, "=")
		m.env[name] = value
	}
	return m
}

func TestImageServesAndChecksItsOwnHealth(t *testing.T) {
	needTools(t)
	equal(t, tool(t, nil, "dockerfile-utils", "lint", deployDir+"Dockerfile"), "")
	equal(t, instruction(t, "USER"), "65532:65532")
	binary := must(elf.Open(proc.Binary(t)))(t)
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary needs a loader, which the image lacks")
	}

	m := newContainer(t)
	m.env["MILLRACE_ADMIN_PASSWORD"] = adminPassword
	check := slices.Concat([]string{proc.Binary(t)}, command(t, "HEALTHCHECK")[1:], []string{"--server", m.ip})
	s := site{T: t, machines: []*machine{m}}
	s.start()
	equal(t, tool(t, nil, check...), "ready\n")
	s.use(always(9092))
}

func TestComposeStartsThreeNodes(t *testing.T) {
	needTools(t)
	render := []string{"docker-compose", "--env-file", "/dev/null", "--file", deployDir + "compose.yaml", "config", "--format", "json"}
	refuses(t, "set it in deploy/.env", render...)
	var project struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
			Ports       []struct {
				HostIP    string `json:"host_ip"`
				Target    int
				Published string
			}
		}
	}
	rendered := tool(t, []string{"MILLRACE_ADMIN_PASSWORD=" + adminPassword, "MILLRACE_CLUSTER_SECRET=" + clusterSecret}, render...)
	equal(t, json.Unmarshal([]byte(rendered), &project), nil)

	s, published := site{T: t}, []int{}
	for _, name := range slices.Sorted(maps.Keys(project.Services)) {
		service, m := project.Services[name], newContainer(t, name)
		m.args = service.Command
		maps.Copy(m.env, service.Environment)
		for _, p := range service.Ports {
			equal(t, p.HostIP, "127.0.0.1")
		}
		equal(t, service.Ports[0].Published, strconv.Itoa(service.Ports[0].Target))
		s.machines, published = append(s.machines, m), append(published, service.Ports[0].Target)
	}
	equal(t, len(s.start()), 3)
	login := []string{"MILLRACE_SERVER=" + s.machines[0].ip, "MILLRACE_USER=admin", "MILLRACE_PASSWORD=" + adminPassword}
	tool(t, login, proc.Binary(t), "produce", "greetings", write(t, t.TempDir()+"/lines", "hello\n"))
	equal(t, tool(t, login, proc.Binary(t), "consume", "greetings", "--until", "end"), "hello\n")
	s.use(func(i int) int { return published[i] })
	logEntries(t, read(t, s.machines[2].log))
}
