package gemingatest

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// A Shared is one broker that tests take turns at, with a reset between them. Its addresses stay
// the same, so it suits an application that is started once. [Share] makes one for a test's
// subtests, and [Config.Launch] for a whole package:
//
//	var shared *gemingatest.Shared
//
//	func TestMain(m *testing.M) {
//		var err error
//		if shared, err = (gemingatest.Config{InitFile: "init.yaml"}).Launch(); err != nil {
//			log.Fatal(err)
//		}
//		os.Exit(shared.Run(m))
//	}
//
//	func TestBilling(t *testing.T) {
//		broker := shared.Use(t)
//	}
type Shared struct {
	URLs
	process *process
	turn    chan struct{} // Is full while a test has the broker.
	used    bool          // Belongs to the test whose turn it is.
	holder  atomic.Pointer[Broker]
}

// Share returns a broker for the subtests of t, which stops after the last of them. It takes the
// text of an init file, if there is one. [Config.Share] offers more.
func Share(t testing.TB, init ...string) *Shared {
	t.Helper()
	return configOf(t, init).Share(t)
}

// Share returns a broker for the subtests of t, which stops after the last of them.
func (c Config) Share(t testing.TB) *Shared {
	t.Helper()
	shared, err := c.Launch()
	check(t, err)
	t.Cleanup(func() {
		t.Helper()
		if err := shared.Stop(); err != nil {
			t.Error(err)
		}
	})
	return shared
}

// Launch returns a ready broker that belongs to no test. [Shared.Run] or [Shared.Stop] ends it.
func (c Config) Launch() (*Shared, error) {
	process, err := launch(c)
	if err != nil {
		return nil, err
	}
	return &Shared{URLs: process.urls, process: process, turn: make(chan struct{}, 1)}, nil
}

// Run runs a package's tests, stops the broker, and returns the code for os.Exit.
func (s *Shared) Run(m *testing.M) int {
	code := m.Run()
	if err := s.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return max(code, 1)
	}
	return code
}

// Stop ends the broker. If that has crashed, the error has its log.
func (s *Shared) Stop() error { return s.process.stop() }

// Use gives the broker to t until t and its subtests have ended, in its state after the start.
// Parallel tests wait for their turn, and must call t.Parallel before Use. A second call by the
// same test returns the same Broker, without a reset.
func (s *Shared) Use(t testing.TB) *Broker {
	t.Helper()
	if holder := s.holder.Load(); holder != nil {
		if holder.t == t {
			return holder
		}
		if strings.HasPrefix(t.Name(), holder.t.Name()+"/") {
			t.Fatalf("%s has the shared Geminga until its subtests end. Call Use in it or in them, not in both", holder.t.Name())
		}
	}
	s.awaitTurn(t)
	broker := &Broker{URLs: s.URLs, t: t, process: s.process}
	s.holder.Store(broker)
	t.Cleanup(func() {
		t.Helper()
		if s.process.hasExited() {
			t.Errorf("The shared Geminga has ended: %v", s.process.command.ProcessState)
		}
		broker.showLogOnFailure()
		s.holder.Store(nil)
		<-s.turn
	})
	if s.used {
		broker.logStart = len(s.process.log())
		broker.Reset()
	}
	s.used = true
	return broker
}

// awaitTurn gives up shortly before go test's own timeout, whose panic would not name the cause.
func (s *Shared) awaitTurn(t testing.TB) {
	t.Helper()
	select {
	case s.turn <- struct{}{}:
		return
	default:
	}
	var late <-chan time.Time
	if test, ok := t.(*testing.T); ok {
		if deadline, ok := test.Deadline(); ok {
			timer := time.NewTimer(time.Until(deadline) / 10 * 9)
			defer timer.Stop()
			late = timer.C
		}
	}
	select {
	case s.turn <- struct{}{}:
	case <-late:
		name := "Another test"
		if holder := s.holder.Load(); holder != nil {
			name = holder.t.Name()
		}
		t.Fatalf("%s still has the shared Geminga. Does it, or a subtest, call t.Parallel after Use?", name)
	}
}
