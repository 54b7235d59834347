package dataplane

import (
	_ "embed"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"text/template"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

//go:embed haproxy.tmpl
var proxyText string

var proxyTemplate = template.Must(template.New("").Parse(proxyText))

const proxySettings = `
global
	maxconn 400
	nbthread 1
	no strict-limits
defaults
	mode tcp
	retries 0
	timeout connect 5s
	timeout client 350s
	timeout server 350s
`

// proxies runs an HAProxy for each node that needs one.
type proxies struct {
	program, certificate string
	configFile, pidFile  string
	running              map[int]proxy
}

type proxy struct {
	listeners string
	pid       int
}

func newProxies(l *lab.Lab, program string) *proxies {
	return &proxies{
		program: program, certificate: l.ServerCertificateFile(),
		configFile: l.WriteFile(nil), pidFile: l.WriteFile(nil), running: map[int]proxy{},
	}
}

func (p *proxies) follow(nodes []*node) (err error) {
	wanted := map[int]bool{}
	for _, n := range nodes {
		var text strings.Builder
		err = errors.Join(err, proxyTemplate.Execute(&text, struct {
			Node        *node
			Certificate string
		}{n, p.certificate}))
		listeners := strings.TrimSpace(text.String())
		if wanted[n.Number] = listeners != ""; wanted[n.Number] && listeners != p.running[n.Number].listeners {
			err = errors.Join(err, p.start(n.Number, listeners))
		}
	}
	for number, running := range p.running {
		if !wanted[number] {
			err = errors.Join(err, syscall.Kill(running.pid, syscall.SIGTERM))
			delete(p.running, number)
		}
	}
	return err
}

// start returns once HAProxy listens. The node's earlier one serves its open connections to their end.
func (p *proxies) start(number int, listeners string) error {
	args := []string{"-D", "-f", p.configFile, "-p", p.pidFile}
	if earlier, ok := p.running[number]; ok {
		args = append(args, "-sf", strconv.Itoa(earlier.pid))
	}
	if err := os.WriteFile(p.configFile, []byte(proxySettings+listeners+"\n"), 0o600); err != nil {
		return err
	}
	if err := run("", p.program, args...); err != nil {
		return err
	}
	text, err := os.ReadFile(p.pidFile)
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err == nil {
		p.running[number] = proxy{listeners, pid}
	}
	return err
}
