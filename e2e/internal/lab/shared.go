package lab

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
)

// Shared holds what all labs of one run use: etcd, the AWS emulator and the binary under test.
type Shared struct {
	// Root is the checkout's top folder.
	Root string

	dir, etcdURL, emulatorURL string
	binary                    func() (string, error)
}

// StartShared starts etcd, and moto unless AWS_ENDPOINT_URL names an emulator on loopback.
func StartShared(t T) *Shared {
	t.Helper()
	s := &Shared{
		Root:        checkout(t),
		dir:         tempDir(t, ""),
		emulatorURL: os.Getenv("AWS_ENDPOINT_URL"),
	}
	s.binary = sync.OnceValues(s.buildBinary)
	if s.emulatorURL == "" {
		s.startMoto(t)
	} else {
		must(t, checkLoopback(s.emulatorURL))
	}
	s.startEtcd(t)
	return s
}

// checkout returns the nearest folder that has a go.mod.
func checkout(t T) string {
	for dir := try(os.Getwd()).or(t); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("the lab must be started inside the checkout")
	return ""
}

func (s *Shared) startMoto(t T) {
	port := FreePort(t)
	// Each lab has an account of its own, and loading moto's images into each takes seconds.
	env := []string{"HOME=" + s.dir, "MOTO_EC2_LOAD_DEFAULT_AMIS=false", "AWS_EC2_METADATA_DISABLED=true"}
	moto := startProcess(t, s.dir, env, s.Program(t, "moto_server"), "-H", "127.0.0.1", "-p", strconv.Itoa(port))
	moto.waitUntilReady(accepting(port))
	s.emulatorURL = "http://" + loopback(port)
}

func (s *Shared) startEtcd(t T) {
	port := FreePort(t)
	s.etcdURL = "http://" + loopback(port)
	peerURL := "http://" + loopback(FreePort(t))
	etcd := startProcess(t, s.dir, []string{"HOME=" + s.dir}, s.Program(t, "etcd"),
		"--data-dir=etcd", "--unsafe-no-fsync",
		"--listen-client-urls="+s.etcdURL, "--advertise-client-urls="+s.etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)
	etcd.waitUntilReady(accepting(port))
}

// Program finds one of the lab's programs on PATH, or where `make tools` puts it.
func (s *Shared) Program(t T, name string) string {
	t.Helper()
	for _, candidate := range []string{name, filepath.Join(s.Root, ".lab", "bin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is neither on PATH nor in .lab/bin: run `make tools`", name)
	return ""
}

func (s *Shared) buildBinary() (string, error) {
	if named := os.Getenv("LAB_BINARY"); named != "" {
		return filepath.Abs(named)
	}
	path := filepath.Join(s.dir, "aws-cloud-controller-manager")
	build := exec.Command("go", "build", "-o", path, "./cmd/aws-cloud-controller-manager")
	build.Dir = s.Root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the controller: %w\n%s", err, output)
	}
	return path, nil
}

// checkLoopback keeps the lab, which creates and deletes freely, away from any real account.
func checkLoopback(endpoint string) error {
	parsed, err := url.Parse(endpoint)
	if err != nil {
		return fmt.Errorf("AWS_ENDPOINT_URL: %w", err)
	}
	if host := parsed.Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("AWS_ENDPOINT_URL is %q, but must be a URL on loopback, such as http://127.0.0.1:4566",
			endpoint)
	}
	return nil
}

func accepting(port int) func() error {
	return func() error {
		connection, err := net.Dial("tcp", loopback(port))
		if err != nil {
			return err
		}
		return connection.Close()
	}
}
