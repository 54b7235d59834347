package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"k8s.io/component-base/version/verflag"
)

// version is stamped with -ldflags=-X. The framework's own variable is left alone, because it is read as a
// Kubernetes release: that decides which metrics are hidden, and anything but vX.Y.Z panics.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// answerVersion makes --version name this build. Other values, such as --version=raw, stay the framework's.
func answerVersion(command *cobra.Command) {
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if command.Flag("version").Value.String() != string(verflag.VersionTrue) {
			return run(command, args)
		}
		_, err := fmt.Fprintf(command.OutOrStdout(), "%s %s %s %s/%s\n",
			program, buildVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		return err
	}
}
