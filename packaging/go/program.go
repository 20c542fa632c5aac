package gemingatest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// embedded is the program for this platform. Only the packaged module has the files that set it.
var embedded []byte

// findProgram returns the program's path, and unpacks an embedded one in folder.
func findProgram(folder, platform string) (string, error) {
	if named := os.Getenv("GEMINGA"); named != "" {
		path, err := exec.LookPath(named)
		if err != nil {
			return "", fmt.Errorf("the variable GEMINGA names no program: %w", err)
		}
		return path, nil
	}
	if embedded != nil {
		// A child that was forked during the write would hold the file open, and a file that is
		// open for writing cannot be run.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		path := filepath.Join(folder, "geminga")
		return path, os.WriteFile(path, embedded, 0o700)
	}
	if path, err := exec.LookPath("geminga"); err == nil {
		return path, nil
	}
	if platform != "linux/amd64" && platform != "linux/arm64" {
		return "", fmt.Errorf("it runs on Linux x86_64 and aarch64, and not on %s", platform)
	}
	return "", errors.New("this copy of the module has no program for this processor. Put geminga on the PATH, or set GEMINGA")
}
