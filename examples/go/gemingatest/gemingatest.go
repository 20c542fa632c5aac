// Package gemingatest gives each test a private Geminga. It needs only the standard library, and
// runs the program that the variable GEMINGA names, or else geminga on the PATH.
package gemingatest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

const patience = 30 * time.Second

// A Broker belongs to one test, and stops when that ends.
type Broker struct {
	ServiceURL string `json:"brokerServiceUrl"`
	AdminURL   string `json:"webServiceUrl"`
	t          testing.TB
}

// Start takes the text of an init file, which may be empty, and returns once the broker is ready.
func Start(t testing.TB, init string) *Broker {
	t.Helper()
	folder := t.TempDir()
	initFile, readyFile := filepath.Join(folder, "init.yaml"), filepath.Join(folder, "ready.json")
	check(t, os.WriteFile(initFile, []byte(init), 0o600))

	var log bytes.Buffer
	process := exec.Command(cmp.Or(os.Getenv("GEMINGA"), "geminga"), "serve",
		"--ephemeral", "--test-controls", "--init", initFile, "--ready-file", readyFile,
		"--set", "brokerServicePort=0", "--set", "webServicePort=0")
	process.Stderr = &log
	check(t, process.Start())
	var outcome error
	exited := make(chan struct{})
	go func() {
		outcome = process.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		_ = process.Process.Signal(syscall.SIGTERM) // It may have exited already.
		<-exited
		if outcome != nil {
			t.Errorf("Geminga failed: %v\n%s", outcome, &log)
		}
	})

	for deadline := time.After(patience); ; {
		if urls, err := os.ReadFile(readyFile); err == nil {
			broker := &Broker{t: t}
			check(t, json.Unmarshal(urls, broker))
			return broker
		}
		select {
		case <-exited:
			t.Fatal("Geminga did not start")
		case <-deadline:
			t.Fatal("Geminga is still not ready")
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// Call sends body to the admin API as JSON, and returns the reply's. A refusal fails the test.
func (b *Broker) Call(method, path string, body any) []byte {
	b.t.Helper()
	text, err := json.Marshal(body)
	check(b.t, err)
	request, err := http.NewRequest(method, b.AdminURL+path, bytes.NewReader(text))
	check(b.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: patience}).Do(request)
	check(b.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	check(b.t, err)
	if response.StatusCode/100 != 2 {
		b.t.Fatalf("%s %s: %s %s", method, path, response.Status, reply)
	}
	return reply
}

// Advance moves the broker's clock. All that falls due has happened when it returns.
func (b *Broker) Advance(duration time.Duration) {
	b.t.Helper()
	b.Call("POST", "/geminga/v1/clock/advance", map[string]any{"seconds": duration.Seconds()})
}

// Fault turns on the fault that has these fields.
func (b *Broker) Fault(fields map[string]any) {
	b.t.Helper()
	b.Call("POST", "/geminga/v1/faults", fields)
}

// Reset returns the broker to its start, and drops its clients' connections.
func (b *Broker) Reset() {
	b.t.Helper()
	b.Call("POST", "/geminga/v1/reset", nil)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
