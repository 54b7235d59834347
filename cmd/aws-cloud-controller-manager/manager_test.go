package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestFlagDefaults(t *testing.T) {
	command, err := newManagerCommand()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"cloud-provider":           "aws",
		"concurrent-service-syncs": "16",
		"concurrent-node-syncs":    "32",
		"kube-api-qps":             "300",
		"kube-api-burst":           "800",
		// Sharing the lease keeps the old and the new controller from leading together during a swap.
		"leader-elect-resource-name":      "cloud-controller-manager",
		"leader-elect-resource-namespace": "kube-system",
	} {
		if got := command.Flag(name).DefValue; got != want {
			t.Errorf("--%s defaults to %q, want %q", name, got, want)
		}
	}
}

func TestProviderFlags(t *testing.T) {
	for flag, want := range map[string]string{
		"--cloud-provider=":                                      "",
		"--controllers=*,tagging":                                "--tags must give",
		"--resources=volume":                                     "",
		"--cloud-provider=aws":                                   "",
		"--cloud-provider=external":                              `must be aws or empty, not "external"`,
		"--cloud-config=" + filepath.Join(t.TempDir(), "absent"): "--cloud-config: ",
	} {
		command, err := newManagerCommand()
		if err != nil {
			t.Fatal(err)
		}
		if err := command.ParseFlags([]string{flag}); err != nil {
			t.Fatal(err)
		}
		err = command.PreRunE(command, nil)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", flag, err, want)
		}
		if got := command.Flag("cloud-provider").Value.String(); err == nil && got != "aws" {
			t.Errorf("%s selects the provider %q", flag, got)
		}
	}
}
