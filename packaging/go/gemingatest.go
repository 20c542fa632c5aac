// Package gemingatest gives a test a private Geminga, the Pulsar-compatible broker.
//
//	broker := gemingatest.Start(t, "topics: {orders: {subscriptions: [billing]}}")
//	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: broker.ServiceURL})
//
// The broker has free ports, a temporary store and the test controls. A test that fails shows the
// broker's log, and no broker outlives the test binary. To use one broker for several tests, see
// [Shared].
//
// The program is the one that the variable GEMINGA names, or else the one embedded in the packaged
// module, or else geminga on the PATH.
package gemingatest

import (
	"testing"
	"time"
)

// A Config says how to start a broker. The zero value starts an empty one.
type Config struct {
	// Init is the text of an init file, and InitFile the path of one. At most one may be set.
	Init, InitFile string
	// Settings has keys of the conf file, with their values.
	Settings map[string]string
	// Token is a super-user's token for Call, if the settings turn authentication on.
	Token string
	// Timeout limits the start, the stop and each call. Zero means 30 seconds.
	Timeout time.Duration
}

// URLs are a broker's addresses. Those for TLS are empty unless the settings give them ports.
type URLs struct {
	ServiceURL    string `json:"brokerServiceUrl"`
	AdminURL      string `json:"webServiceUrl"`
	ServiceURLTLS string `json:"brokerServiceUrlTls"`
	AdminURLTLS   string `json:"webServiceUrlTls"`
}

// Start returns a ready broker that stops when the test ends. It takes the text of an init file,
// if there is one. [Config.Start] offers more.
func Start(t testing.TB, init ...string) *Broker {
	t.Helper()
	return configOf(t, init).Start(t)
}

// Start returns a ready broker that stops when the test ends.
func (c Config) Start(t testing.TB) *Broker {
	t.Helper()
	process, err := launch(c)
	check(t, err)
	broker := &Broker{URLs: process.urls, t: t, process: process}
	t.Cleanup(func() {
		t.Helper()
		if err := process.stop(); err != nil {
			t.Error(err)
		} else {
			broker.showLogOnFailure()
		}
	})
	return broker
}

func configOf(t testing.TB, init []string) Config {
	t.Helper()
	if len(init) == 0 {
		return Config{}
	}
	if len(init) > 1 {
		t.Fatalf("Geminga takes one init file, not %d", len(init))
	}
	return Config{Init: init[0]}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
