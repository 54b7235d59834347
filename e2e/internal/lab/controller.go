package lab

import "fmt"

// ControllerUser is the user that deploy/static-pod/rbac.yaml binds.
const ControllerUser = "system:cloud-controller-manager"

// Controller says how to run a cloud-controller-manager. The zero value runs the binary under test with
// the shipped RBAC, and without leader election or an HTTPS port.
type Controller struct {
	// Binary is the path of another controller to run.
	Binary string
	// Kubeconfig is the path of another identity's kubeconfig. See Lab.Kubeconfig.
	Kubeconfig string
	// Config is appended to Lab.CloudConfig, whose last section is [Global].
	Config string
	// Args and Env come after the lab's own, so they win.
	Args, Env []string
	// PolicyArgs go to iam-policy, whose answer the gateway holds the binary under test to.
	PolicyArgs []string
	// Paced keeps the controller to AWS's published request rates, which the lab otherwise raises.
	Paced bool
}

// CloudConfig is a cloud config with which a controller needs no instance metadata.
func (l *Lab) CloudConfig() string {
	return fmt.Sprintf("[Global]\nRegion = %s\nVPC = %s\nSubnetID = %s\nKubernetesClusterID = %s\n",
		Region, l.VPC, l.PrivateSubnets[0].ID, l.ClusterID)
}

// Binary is the path of the binary under test: the one that LAB_BINARY names, or else one built once per run.
func (l *Lab) Binary() string {
	l.t.Helper()
	return try(l.shared.binary()).or(l.t)
}

// StartController starts a controller and returns at once. To restart one, end it and call this again.
func (l *Lab) StartController(c Controller) *Process {
	l.t.Helper()
	if c.Binary == "" {
		c.Binary = l.Binary()
	}
	if c.Kubeconfig == "" {
		c.Kubeconfig = l.Kubeconfig(ControllerUser)
	}
	if !c.Paced {
		c.Config += "\n[RateLimits]\n"
		for _, key := range []string{
			"ELBAccount", "ELBCreate", "ELBRegistration", "ELBWrite", "ELBRead", "EC2Read", "EC2Write", "EC2Tags",
		} {
			c.Config += key + " = 1000 burst 1000\n"
		}
	}
	args := append([]string{
		"--cloud-provider=aws", "--cloud-config=" + l.WriteFile([]byte(l.CloudConfig()+c.Config)),
		"--kubeconfig=" + c.Kubeconfig, "--configure-cloud-routes=false",
		"--leader-elect=false", "--bind-address=127.0.0.1", "--secure-port=0", "--v=2",
	}, c.Args...)
	return l.start(c.Env, c.PolicyArgs, c.Binary, args)
}

// Start runs any program with env added to an environment whose only way to AWS is the gateway. Nothing
// is inherited, so the developer's credentials, profiles and proxies stay out. The binary under test, run as
// a controller, is denied any action outside its own iam-policy.
func (l *Lab) Start(env []string, program string, args ...string) *Process {
	l.t.Helper()
	return l.start(env, nil, program, args)
}

func (l *Lab) start(env, policyArgs []string, program string, args []string) *Process {
	l.t.Helper()
	env = append(l.environment(l.endpointFor(program, args, policyArgs)), env...)
	return startProcess(l.t, l.dir, env, program, args...)
}

func (l *Lab) environment(endpoint string) []string {
	return []string{
		"HOME=" + l.dir,
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_ACCESS_KEY_ID=test",
		"AWS_SECRET_ACCESS_KEY=test",
		"AWS_EC2_METADATA_DISABLED=true",
	}
}
