package gemingatest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"
)

const faultsPath = "/geminga/v1/faults"

// A Broker is one test's hold on a running Geminga. Its methods end that test when they fail, so
// call them from the test's goroutine. Try is the exception.
type Broker struct {
	URLs
	t        testing.TB
	process  *process
	logStart int
}

// A RefusedError is a reply of the admin API whose HTTP status is not a success.
type RefusedError struct {
	Method, Path string
	Status       int
	Reply        string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("%s %s: %d %s %s", e.Method, e.Path, e.Status, http.StatusText(e.Status), e.Reply)
}

// Call sends body to the admin API as JSON, unless it is nil, and returns the reply's body.
// A refusal fails the test.
func (b *Broker) Call(method, path string, body any) []byte {
	b.t.Helper()
	reply, err := b.Try(method, path, body)
	check(b.t, err)
	return reply
}

// Try is like Call, but returns the error, which for a refusal is a [*RefusedError].
func (b *Broker) Try(method, path string, body any) ([]byte, error) {
	return b.process.call(method, path, body)
}

// Now returns the time on the broker's clock.
func (b *Broker) Now() time.Time {
	b.t.Helper()
	var clock struct{ NowMs int64 }
	check(b.t, json.Unmarshal(b.Call("GET", "/geminga/v1/clock", nil), &clock))
	return time.UnixMilli(clock.NowMs)
}

// Advance moves the broker's clock. All that falls due has happened when it returns.
func (b *Broker) Advance(duration time.Duration) {
	b.t.Helper()
	b.Call("POST", "/geminga/v1/clock/advance", map[string]any{"seconds": duration.Seconds()})
}

// Fault adds the fault that has these fields, such as {"kind": "lose_receipt", "count": 1}.
func (b *Broker) Fault(fields map[string]any) *Fault {
	b.t.Helper()
	var added struct{ ID int64 }
	check(b.t, json.Unmarshal(b.Call("POST", faultsPath, fields), &added))
	return &Fault{b, fmt.Sprintf("%s/%d", faultsPath, added.ID)}
}

// ClearFaults removes all faults.
func (b *Broker) ClearFaults() {
	b.t.Helper()
	b.Call("DELETE", faultsPath, nil)
}

// Reset returns the broker to its start, and drops its clients' connections.
func (b *Broker) Reset() {
	b.t.Helper()
	b.Call("POST", "/geminga/v1/reset", nil)
}

// PID returns the id of the broker's process.
func (b *Broker) PID() int { return b.process.command.Process.Pid }

// Logs returns what the broker has logged for this test.
func (b *Broker) Logs() string { return b.process.log()[b.logStart:] }

func (b *Broker) showLogOnFailure() {
	b.t.Helper()
	if !b.t.Failed() {
		return
	}
	if log := b.Logs(); log != "" {
		b.t.Logf("Geminga's log:\n%s", log)
	} else {
		b.t.Log("Geminga logged nothing during this test")
	}
}

// A Fault is one that [Broker.Fault] has added.
type Fault struct {
	broker *Broker
	path   string
}

// Hits returns how often the fault has struck. A fault that has been removed cannot be asked.
func (f *Fault) Hits() int {
	f.broker.t.Helper()
	var fault struct{ Hits int }
	check(f.broker.t, json.Unmarshal(f.broker.Call("GET", f.path, nil), &fault))
	return fault.Hits
}

// Remove ends the fault, unless it has been removed already.
func (f *Fault) Remove() {
	f.broker.t.Helper()
	_, err := f.broker.Try("DELETE", f.path, nil)
	if refusal, ok := err.(*RefusedError); !ok || refusal.Status != http.StatusNotFound {
		check(f.broker.t, err)
	}
}
