package lab

import "testing"

func TestOnlyLoopbackEmulatorsAreUsed(t *testing.T) {
	for endpoint, allowed := range map[string]bool{
		"http://127.0.0.1:4566":         true,
		"http://localhost:4566/":        true,
		"http://[::1]:4566":             true,
		"https://emulator.invalid":      false,
		"http://localhost.invalid:4566": false,
		"localhost:4566":                false,
	} {
		if err := checkLoopback(endpoint); (err == nil) != allowed {
			t.Errorf("checkLoopback(%q) = %v, want allowed: %t", endpoint, err, allowed)
		}
	}
}
