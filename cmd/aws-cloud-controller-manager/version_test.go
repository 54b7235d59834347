package main

import (
	"strings"
	"testing"
)

func TestVersionNamesTheBuild(t *testing.T) {
	for stamp, want := range map[string]string{"v1.2.3": "v1.2.3", "5942a5e-dirty": "5942a5e-dirty", "": "(devel)"} {
		command, err := newManagerCommand()
		if err != nil {
			t.Fatal(err)
		}
		// Both are global.
		t.Cleanup(func() {
			version = ""
			if err := command.Flags().Set("version", "false"); err != nil {
				t.Error(err)
			}
		})
		version = stamp
		var output strings.Builder
		command.SetOut(&output)
		command.SetArgs([]string{"--version"})
		if err := command.Execute(); err != nil {
			t.Fatal(err)
		}
		if want := program + " " + want + " go"; !strings.HasPrefix(output.String(), want) {
			t.Errorf("stamped %q, --version printed %q, want it to start with %q", stamp, &output, want)
		}
	}
}
