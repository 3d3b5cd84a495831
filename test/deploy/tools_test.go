// Package deploy_test checks metrics, logs and profiles from outside, and the files under
// deploy/. The tests that need other programs skip themselves unless ./run starts them.
package deploy_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

const (
	deployDir     = "../../deploy/"
	adminPassword = "the admin's own password"
	masterKey     = "JXAQu1SSwisi2zF7c/9ReVNfkz1PCCzp/KYaBS0McYM="
	clusterSecret = "c2hhcmVkIGJ5IHRoZSBub2RlcyBvZiBvbmUgdGVzdCE="
)

func needTools(t *testing.T) {
	t.Helper()
	if os.Getenv("MILLRACE_TEST_DEPLOY") == "" {
		t.Skip("needs the programs that test/deploy/run installs")
	}
	t.Parallel()
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		equal(t, err, nil)
		return value
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	return string(must(os.ReadFile(path))(t))
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	equal(t, os.MkdirAll(filepath.Dir(path), 0o700), nil)
	equal(t, os.WriteFile(path, []byte(text), 0o600), nil)
	return path
}

// try runs a program with no way to the developer's container engine or Kubernetes.
func try(t *testing.T, env []string, argv ...string) (stdout, stderr string, err error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	nowhere := filepath.Join(t.TempDir(), "nothing")
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "DOCKER_HOST=unix://" + nowhere, "KUBECONFIG=" + nowhere}, env...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	return string(output), complaints.String(), err
}

func tool(t *testing.T, env []string, argv ...string) string {
	t.Helper()
	stdout, stderr, err := try(t, env, argv...)
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(argv, " "), err, stdout, stderr)
	}
	return stdout
}

func refuses(t *testing.T, mention string, argv ...string) {
	t.Helper()
	if _, stderr, err := try(t, nil, argv...); err == nil || !strings.Contains(stderr, mention) {
		t.Errorf("%s: got %v, %q; want a failure that mentions %q", strings.Join(argv, " "), err, stderr, mention)
	}
}

// background starts a program, which is killed when the test ends. Its log is shown if that fails.
func background(t *testing.T, env []string, argv ...string) (cmd *exec.Cmd, logPath string) {
	t.Helper()
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	defer log.Close()
	cmd = exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = append([]string{}, env...), t.TempDir(), log, log
	equal(t, cmd.Start(), nil)
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // The test may have stopped it.
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s:\n%s", strings.Join(argv, " "), read(t, log.Name()))
		}
	})
	return cmd, log.Name()
}
