package gemingatest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMissingProgramIsExplained(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for _, c := range []struct{ variable, platform, want string }{
		{"", "windows/amd64", "Linux x86_64 and aarch64, and not on windows/amd64"},
		{"", "linux/riscv64", "Linux x86_64 and aarch64, and not on linux/riscv64"},
		{"", "linux/arm64", "Put geminga on the PATH, or set GEMINGA"},
		{"absent", "linux/amd64", "GEMINGA names no program"},
	} {
		t.Setenv("GEMINGA", c.variable)
		if _, err := findProgram(t.TempDir(), c.platform); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestTheVariableWinsOverThePath(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PATH", folder)
	for _, c := range []struct{ variable, want string }{{"", "geminga"}, {"other", "other"}} {
		want := filepath.Join(folder, c.want)
		check(t, os.WriteFile(want, nil, 0o700))
		t.Setenv("GEMINGA", c.variable)
		if path, err := findProgram(folder, "linux/amd64"); path != want {
			t.Errorf("%+v: got %q, %v", c, path, err)
		}
	}
}
