package deploy_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/millrace-io/millrace/internal/certs"
	"github.com/millrace-io/millrace/internal/certs/certstest"
)

const (
	chart    = deployDir + "helm/millrace"
	required = "--set=image=millrace:test,secretName=logins"
	// everything has a fourth pod, which is no founder.
	everything = "--set=replicas=4,encryptAtRest=true,tls.secretName=certificate,outside.enabled=true,outside.domain=example.com," +
		"outside.sourceRanges={192.0.2.0/24},storage.className=fast,priorityClassName=high,nodeSelector.disk=nvme,config.default-partitions=3," +
		"podMonitor.enabled=true,podMonitor.tokenSecretName=scraper"
)

// manifest is what the test reads of any kind of object.
type manifest struct {
	Kind     string
	Metadata struct {
		Name        string
		Annotations map[string]string
	}
	Data map[string]string
	Spec struct {
		Replicas    int
		ServiceName string `yaml:"serviceName"`
		ClusterIP   string `yaml:"clusterIP"`
		Template    struct{ Spec podSpec }
	}
}

type podSpec struct {
	Containers []struct {
		Args []string
		Env  []struct {
			Name      string
			ValueFrom map[string]map[string]string `yaml:"valueFrom"`
		}
		Ports []struct {
			Name string
			Port int `yaml:"containerPort"`
		}
		Liveness  probe `yaml:"livenessProbe"`
		Readiness probe `yaml:"readinessProbe"`
		Mounts    []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
	}
	Volumes []struct {
		Name      string
		ConfigMap map[string]string `yaml:"configMap"`
		Secret    map[string]string
	}
}

type probe struct {
	Get struct{ Path, Port, Scheme string } `yaml:"httpGet"`
}

func template(values ...string) []string {
	return append([]string{"helm", "template", "prod", chart, "--namespace=data"}, values...)
}

// render returns the chart's objects by KIND/NAME, once they have passed Kubernetes' schemas.
func render(t *testing.T, values ...string) map[string]manifest {
	t.Helper()
	tool(t, nil, append([]string{"helm", "lint", "--strict", chart}, values...)...)
	text := tool(t, nil, template(values...)...)
	tool(t, nil, "kubernetes-validate", "--strict", "--kubernetes-version=1.27", write(t, filepath.Join(t.TempDir(), "all.yaml"), text))
	objects := map[string]manifest{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var m manifest
		err := decoder.Decode(&m)
		if errors.Is(err, io.EOF) {
			return objects
		}
		equal(t, err, nil)
		objects[m.Kind+"/"+m.Metadata.Name] = m
	}
}

func TestChartRefusesValuesThatCannotWork(t *testing.T) {
	needTools(t)
	refuses(t, "set image", template("--set=secretName=logins")...)
	refuses(t, "set secretName", template("--set=image=millrace:test")...)
	refuses(t, "founders must be", template(required, "--set=replicas=2")...)
	refuses(t, "needs tls.secretName", template(required, "--set=outside.enabled=true,outside.domain=example.com")...)
	refuses(t, "needs outside.domain", template(required, "--set=outside.enabled=true,tls.secretName=certificate")...)
}

func TestChartStartsACluster(t *testing.T) {
	needTools(t)
	for name, c := range map[string]struct {
		values  []string
		tls     bool
		outside int
	}{
		"Defaults":       {[]string{required}, false, 9092},
		"Everything":     {[]string{required, everything}, true, 9094},
		"OnePlainInside": {[]string{required, "--set=replicas=1,founders=1,tls.secretName=certificate,tls.inside=false"}, false, 9092},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			objects, authority := render(t, c.values...), certstest.New(t)
			set, s := objects["StatefulSet/prod-millrace"], site{T: t}
			if c.tls {
				s.tls = must(certs.Open(certs.Files{CA: authority.File}, slog.Default()))(t).Client()
			}
			for i := range set.Spec.Replicas {
				s.machines = append(s.machines, newPod(t, objects, set, i, authority))
			}
			for _, node := range s.start() {
				i := slices.IndexFunc(s.machines, func(m *machine) bool { return m.at(7390) == node.Peer })
				equal(t, node.Zone, zoneOf(i))
			}
			askProbes(t, set.Spec.Template.Spec, s.machines[0], s.tls)
			s.use(always(c.outside))
			logEntries(t, read(t, s.machines[len(s.machines)-1].log))
		})
	}
}

// zoneOf leaves the first pod without the label, as before Kubernetes 1.35.
func zoneOf(pod int) string { return []string{"", "b", "c", "a"}[pod] }

// newPod does for one pod what Kubernetes would: names, variables and volumes.
func newPod(t *testing.T, objects map[string]manifest, set manifest, ordinal int, authority *certstest.Authority) *machine {
	name, spec := fmt.Sprintf("%s-%d", set.Metadata.Name, ordinal), set.Spec.Template.Spec
	equal(t, objects["Service/"+set.Spec.ServiceName].Spec.ClusterIP, "None")
	m, container := newContainer(t, name+"."+set.Spec.ServiceName+".data.svc.cluster.local"), spec.Containers[0]
	for _, outside := range objects["Service/"+name+"-outside"].Metadata.Annotations {
		m.names = append(m.names, outside)
	}

	fields := map[string]string{"metadata.name": name, "metadata.labels['topology.kubernetes.io/zone']": zoneOf(ordinal)}
	m.args = slices.Clone(container.Args)
	for _, variable := range container.Env {
		m.env[variable.Name] = fields[variable.ValueFrom["fieldRef"]["fieldPath"]]
		for i, arg := range m.args {
			m.args[i] = strings.ReplaceAll(arg, "$("+variable.Name+")", m.env[variable.Name])
		}
	}

	issued := authority.Issue(t, name, m.ip)
	secrets := map[string]map[string]string{
		"logins":      {"admin-password": adminPassword, "cluster-secret": clusterSecret, "master-key": masterKey},
		"certificate": {"tls.crt": read(t, issued.Cert), "tls.key": read(t, issued.Key)},
	}
	volumes := map[string]map[string]string{}
	for _, v := range spec.Volumes {
		if volumes[v.Name] = secrets[v.Secret["secretName"]]; v.ConfigMap != nil {
			volumes[v.Name] = objects["ConfigMap/"+v.ConfigMap["name"]].Data
		}
	}
	for _, mount := range container.Mounts {
		for key, text := range volumes[mount.Name] {
			m.files[mount.Path+"/"+key] = text
		}
	}
	return m
}

func askProbes(t *testing.T, spec podSpec, m *machine, secure *tls.Config) {
	container, ports := spec.Containers[0], map[string]int{}
	for _, p := range container.Ports {
		ports[p.Name] = p.Port
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}}
	for _, p := range []probe{container.Liveness, container.Readiness} {
		resp := must(client.Get(p.Get.Scheme + "://" + m.at(ports[p.Get.Port]) + p.Get.Path))(t) //nolint:bodyclose // The next line does.
		resp.Body.Close()
		equal(t, resp.StatusCode, http.StatusOK)
	}
}
