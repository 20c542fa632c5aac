// A user's tests, which test_go.py runs against the packaged module. Those named TestFail go wrong
// on purpose.
package project

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"geminga.invalid/gemingatest"
)

const topics = "/admin/v2/persistent/public/default"

var shared *gemingatest.Shared

func TestMain(m *testing.M) {
	var err error
	if shared, err = (gemingatest.Config{InitFile: "init.yaml"}).Launch(); err != nil {
		log.Fatal(err)
	}
	os.Exit(shared.Run(m))
}

func expect(t *testing.T, broker *gemingatest.Broker, path, part string) {
	t.Helper()
	if reply := broker.Call("GET", path, nil); !strings.Contains(string(reply), part) {
		t.Fatalf("%s lacks %s: %s", path, part, reply)
	}
}

// soil checks that nothing is left of an earlier test, and leaves something of each kind.
func soil(t *testing.T, broker *gemingatest.Broker) {
	t.Helper()
	expect(t, broker, topics, `["persistent://public/default/a"]`)
	expect(t, broker, "/geminga/v1/clock", `"aheadSeconds":0`)
	expect(t, broker, "/geminga/v1/faults", "[]")
	broker.Call("PUT", topics+"/litter", nil)
	broker.Advance(time.Second)
	broker.Fault(map[string]any{"kind": "fail_send"})
}

func inParallel(t *testing.T, test func(*testing.T)) {
	for i := 0; i < 8; i++ {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func TestPassWithABrokerEach(t *testing.T) {
	inParallel(t, func(t *testing.T) {
		broker := gemingatest.Start(t, "topics: {a: {}}")
		soil(t, broker)
		broker.Reset()
		soil(t, broker)
	})
}

func TestPassWithOneForTheSubtests(t *testing.T) {
	ours := gemingatest.Share(t, "topics: {a: {}}")
	inParallel(t, func(t *testing.T) { soil(t, ours.Use(t)) })
}

func TestPassWithOneForThePackage(t *testing.T) {
	inParallel(t, func(t *testing.T) {
		broker := shared.Use(t)
		soil(t, broker)
		expect(t, shared.Use(t), topics, "litter")
		if broker.ServiceURL != shared.ServiceURL || !strings.HasPrefix(broker.ServiceURL, "pulsar://") {
			t.Errorf("%s is not %s", broker.ServiceURL, shared.ServiceURL)
		}
	})
}

func TestPassWithSettings(t *testing.T) {
	broker := gemingatest.Config{Settings: map[string]string{"maxProducersPerTopic": "3"}}.Start(t)
	expect(t, broker, "/admin/v2/brokers/configuration/runtime", `"maxProducersPerTopic":"3"`)
}

func TestPassWithTheClock(t *testing.T) {
	broker := gemingatest.Start(t)
	broker.Advance(168 * time.Hour)
	if ahead := time.Until(broker.Now()).Round(time.Minute); ahead != 168*time.Hour {
		t.Errorf("The clock is %v ahead", ahead)
	}
}

func TestPassWithAFault(t *testing.T) {
	broker := gemingatest.Start(t)
	fault := broker.Fault(map[string]any{"kind": "fail_admin", "status": 503})
	_, err := broker.Try("GET", topics, nil)
	var refusal *gemingatest.RefusedError
	if !errors.As(err, &refusal) || refusal.Status != 503 || fault.Hits() != 1 {
		t.Errorf("%v, after %d hits", err, fault.Hits())
	}
	fault.Remove()
	expect(t, broker, topics, "[]")
	fault = broker.Fault(map[string]any{"kind": "fail_admin"})
	broker.ClearFaults()
	expect(t, broker, topics, "[]")
	fault.Remove()
}

func TestPassAndStop(t *testing.T) {
	var broker *gemingatest.Broker
	t.Run("inner", func(t *testing.T) { broker = gemingatest.Start(t) })
	if _, err := os.Stat(fmt.Sprint("/proc/", broker.PID())); err == nil {
		t.Error("The broker has outlived its test")
	}
	if _, err := broker.Try("GET", topics, nil); !strings.Contains(fmt.Sprint(err), "Geminga has ended. Its log") {
		t.Errorf("A call after the stop gave %v", err)
	}
}

func TestFailRefused(t *testing.T) { gemingatest.Start(t).Call("GET", topics+"/absent/stats", nil) }

func TestFailShared(t *testing.T) {
	t.Run("first", func(t *testing.T) { shared.Use(t) })
	t.Run("second", func(t *testing.T) {
		shared.Use(t).Fault(map[string]any{"kind": "fail_admin"})
		shared.Use(t).Call("GET", topics+"/a/stats", nil)
	})
}

func TestFailNested(t *testing.T) {
	shared.Use(t)
	t.Run("inner", func(t *testing.T) { shared.Use(t) })
}

func TestFailCrash(t *testing.T) { _ = syscall.Kill(gemingatest.Start(t).PID(), syscall.SIGKILL) }

func TestFailBadInit(t *testing.T) { gemingatest.Start(t, "topics: {a: {subscription: [s]}}") }

func TestFailTwoInits(t *testing.T) { gemingatest.Config{Init: "{}", InitFile: "init.yaml"}.Start(t) }

func TestParallelTooLate(t *testing.T) {
	t.Run("early", func(t *testing.T) {
		shared.Use(t)
		t.Parallel()
	})
	t.Run("next", func(t *testing.T) { shared.Use(t) })
}

func TestWait(t *testing.T) {
	fmt.Println("broker", gemingatest.Start(t).PID())
	_, _ = io.ReadAll(os.Stdin)
}

func TestPassASearchFindsWhatWasImported(t *testing.T) {
	broker := gemingatest.Start(t)
	broker.Import("a+b", []byte(`{"value":{"n":9007199254740993},"key":"k&","properties":{"p":"é"}}
{"value":"other"}`))
	query := gemingatest.Query{Key: "k&", Properties: map[string]string{"p": "é"}, Where: "value.n > 1"}
	found := broker.Search("persistent://public/default/a+b", query)
	if len(found) != 1 || string(found[0].Value) != `{"n":9007199254740993}` {
		t.Fatalf("found %+v", found)
	}
	broker.Import("public/default/copy", found[0].Line)
	query = gemingatest.Query{Text: "740993", Since: found[0].PublishTime, NewestFirst: true, Limit: 1}
	found = broker.SearchNamespace("public/default", query)
	if len(found) != 1 || found[0].Topic != "persistent://public/default/copy" {
		t.Fatalf("found %+v", found)
	}
}
