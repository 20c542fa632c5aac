package gemingatest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// A Query says which messages a search is for. A field that is left out matches every message.
type Query struct {
	Key          string            // the whole key
	Properties   map[string]string // each with this value
	Text         string            // in the key, a property or the value, in any letter case
	Where        string            // a condition, such as `value.total > 100`
	Since, Until time.Time         // of publishing; Until is not included
	NewestFirst  bool
	Limit        int
}

// A Message is one that a search has found.
type Message struct {
	Topic, ID     string
	PublishTime   time.Time
	ProducerName  string
	Key           string
	Properties    map[string]string
	SchemaVersion *int64
	Value         json.RawMessage // decoded by its schema, with every number exact
	Problem       string          // why there is no Value
	Payload       []byte          // if there is no Value
	Line          json.RawMessage `json:"-"` // all of its fields, which Import takes too
}

// Search returns the committed messages of a topic, and of all its partitions, that match the query.
// It needs no subscription.
func (b *Broker) Search(topic string, query Query) []Message {
	b.t.Helper()
	return b.search(topicPath(topic), query)
}

// SearchNamespace is like Search, for all the topics of a namespace such as "public/default".
func (b *Broker) SearchNamespace(namespace string, query Query) []Message {
	b.t.Helper()
	return b.search("/geminga/v1/namespaces/"+namespace, query)
}

// Import sends lines of JSON as messages, such as those of `geminga admin topics export`.
func (b *Broker) Import(topic string, lines []byte) {
	b.t.Helper()
	_, err := b.process.send("POST", topicPath(topic)+"/import", lines)
	check(b.t, err)
}

func (b *Broker) search(path string, query Query) []Message {
	b.t.Helper()
	var found []Message
	reply := b.Call("GET", path+"/search?"+query.encode(), nil)
	for _, line := range bytes.Split(bytes.TrimSpace(reply), []byte("\n")) {
		var fields struct {
			Message
			Error string
		}
		check(b.t, json.Unmarshal(line, &fields))
		if fields.Error != "" {
			check(b.t, fmt.Errorf("GET %s/search: %s", path, fields.Error))
		}
		if fields.ID != "" {
			fields.Line = line
			found = append(found, fields.Message)
		}
	}
	return found
}

func (q Query) encode() string {
	values := url.Values{"committed": {"true"}, "text": {q.Text}, "where": {q.Where}}
	if q.Key != "" {
		values.Set("key", q.Key)
	}
	for name, value := range q.Properties {
		values.Add("property", name+"="+value)
	}
	for name, moment := range map[string]time.Time{"since": q.Since, "until": q.Until} {
		if !moment.IsZero() {
			values.Set(name, strconv.FormatInt(moment.UnixMilli(), 10))
		}
	}
	if q.NewestFirst {
		values.Set("order", "newest")
	}
	if q.Limit != 0 {
		values.Set("limit", strconv.Itoa(q.Limit))
	}
	return values.Encode()
}

// topicPath takes a topic's name in any of Pulsar's three forms.
func topicPath(topic string) string {
	domain, rest, full := strings.Cut(topic, "://")
	if !full {
		domain, rest = "persistent", topic
	}
	if !full && !strings.Contains(rest, "/") {
		rest = "public/default/" + rest
	}
	path := "/geminga/v1/topics/" + domain
	for _, part := range strings.SplitN(rest, "/", 3) {
		path += "/" + url.QueryEscape(part)
	}
	return path
}
