package lab

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Process is a child process. It is killed when its test ends, and the end of its log is shown if that failed.
type Process struct {
	t       T
	name    string
	cmd     *exec.Cmd
	logPath string
	exited  <-chan struct{}
	// serving marks one of the lab's own servers that came up. Its log matters only if it then died.
	serving  bool
	hidesLog bool
}

func startProcess(t T, dir string, env []string, program string, args ...string) *Process {
	t.Helper()
	name := filepath.Base(program)
	log, err := os.CreateTemp(dir, name+"-*.log")
	must(t, err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, env, log, log, dieWithParent()

	started := make(chan error)
	exited := spawn(func() {
		// The parent that dieWithParent means is this thread, so it must live as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Wait reports the outcome, from ProcessState.
		}
	})
	must(t, <-started)

	p := &Process{t: t, name: name, cmd: cmd, logPath: log.Name(), exited: exited}
	t.Cleanup(func() {
		healthyServer := p.serving && p.Running()
		p.Kill()
		if t.Failed() && !healthyServer && !p.hidesLog {
			t.Logf("end of the log of %s:\n%s", name, lastLines(p.Log(), 40))
		}
	})
	return p
}

// HideLog keeps a log that is only noise from now on out of a failed test's output.
func (p *Process) HideLog() { p.hidesLog = true }

// PID is the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns the standard output and error so far.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath)
	must(p.t, err)
	return string(log)
}

// Kill sends SIGKILL and returns once the process is gone. Any goroutine may call it, an interceptor too.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have exited already.
	<-p.exited
}

// Signal sends a signal, and waits for nothing.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(signal))
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait returns the exit code, which is -1 if a signal ended the process.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%s did not exit", p.name)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// waitUntilReady fails at once if the process exits first.
func (p *Process) waitUntilReady(check func() error) {
	p.t.Helper()
	waitUntil(p.t, p.name+" to be ready", func() error {
		if !p.Running() {
			p.t.Fatalf("%s exited: %s", p.name, p.cmd.ProcessState)
		}
		return check()
	})
	p.serving = true
}

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

// Ports come from below the kernel's ephemeral range, so that no outgoing connection takes one between
// the probe and the child's own bind.
const firstPort, portCount = 10500, 19000

var (
	portOffset  = rand.IntN(portCount)
	portsProbed atomic.Int64
)

// FreePort returns a loopback port that nothing listens on, and a different one each time.
func FreePort(t T) int {
	t.Helper()
	for range portCount {
		port := firstPort + (portOffset+int(portsProbed.Add(1)))%portCount
		if listener, err := net.Listen("tcp", loopback(port)); err == nil {
			must(t, listener.Close())
			return port
		}
	}
	t.Fatalf("no free port on loopback")
	return 0
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
