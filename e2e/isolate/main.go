//go:build linux

// Isolate runs a program as the root of new user, mount, network, PID, UTS and IPC namespaces. Its IDs are
// unprivileged ones of the host's, so it can change nothing there, and all that it has started ends with it.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
)

// A node needs a whole range of IDs: the controller runs as 65532.
const firstID, idCount = 100000, 65536

// enter gives the program a /tmp that goes with the namespaces. Its shell stays as the first process, to reap orphans.
const enter = `
mount -t proc proc /proc
for folder in /tmp /run; do mount -t tmpfs tmpfs $folder; done
test -r . -a -r "$PWD" || { echo "Every user must be able to read $PWD." >&2; exit 1; }
cp /proc/self/fd/3 /run/program
/run/program "$@" 3<&-`

func main() {
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			os.Exit(exit.ExitCode())
		}
		fmt.Fprintf(os.Stderr, "This needs root, and the right to make user namespaces with %d IDs: %v\n", idCount, err)
		os.Exit(1)
	}
}

func run(path string, args []string) error {
	// Go builds its programs in a folder that only their owner may enter.
	program, err := os.Open(path)
	if err != nil {
		return err
	}
	defer program.Close()
	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: firstID, Size: idCount}}
	command := exec.Command("sh", append([]string{"-ec", enter, "sh"}, args...)...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.ExtraFiles = []*os.File{program}
	command.Env = append(slices.DeleteFunc(os.Environ(), isForeign),
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/tmp", cluster.IsolatedVariable+"=1")
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID |
			syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true,
		Credential: &syscall.Credential{}, Pdeathsig: syscall.SIGKILL,
	}
	// The parent that Pdeathsig means is this thread. Ctrl-C is for the program, which gets it from the terminal.
	runtime.LockOSThread()
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	return command.Run()
}

// isForeign keeps the developer's credentials and proxies out.
func isForeign(variable string) bool {
	return !strings.HasPrefix(variable, "LAB_") && !strings.HasPrefix(variable, "TERM=")
}
