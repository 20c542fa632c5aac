import json

import pulsar
import pytest
from harness import TOPICS, receive, subscribe
from pulsar import schema

SCHEMAS = "/admin/v2/schemas/public/default"


class User(schema.Record):
    name = schema.String()


class UserWithAge(schema.Record):
    name = schema.String()
    age = schema.Integer(default=None, required_default=True)


class UserWithId(schema.Record):
    name = schema.String()
    id = schema.Long(required=True)


@pytest.mark.parametrize("lookup", ["url", "web_url"])
def test_a_consumer_fetches_each_writers_schema_after_a_kill(broker, lookup):
    broker.admin("PUT", f"{TOPICS}/t/subscription/s")
    client = broker.client()
    for record in (User(name="old"), UserWithAge(name="new", age=7)):
        client.create_producer("t", schema=schema.AvroSchema(type(record))).send(record)
    client.close()
    broker.kill()
    broker.start()

    client = broker.client(getattr(broker, lookup))
    messages = receive(subscribe(client, schema=schema.AvroSchema(UserWithAge)), 2)
    assert [(m.value().name, m.value().age) for m in messages] == [("old", None), ("new", 7)]
    client.close()
    versions = broker.admin("GET", f"{SCHEMAS}/t/schemas")["getSchemaResponses"]
    assert [json.loads(version["data"])["name"] for version in versions] == ["User", "UserWithAge"]


@pytest.mark.parametrize("kind", [schema.AvroSchema, schema.JsonSchema])
def test_an_incompatible_schema_is_refused_until_the_topic_is_deleted(broker, client, kind):
    client.create_producer("t", schema=kind(User)).close()
    for other in (kind(UserWithId), schema.StringSchema()):
        with pytest.raises(pulsar.IncompatibleSchema):
            client.create_producer("t", schema=other)
        with pytest.raises(pulsar.IncompatibleSchema):
            subscribe(client, schema=other)

    broker.admin("DELETE", f"{TOPICS}/t?deleteSchema=true")
    assert broker.request("GET", f"{SCHEMAS}/t/schema")[0] == 404
    client.create_producer("t", schema=kind(UserWithId)).close()
    assert broker.admin("GET", f"{SCHEMAS}/t/schema")["version"] == 0


def test_strings_have_a_schema_and_bytes_have_none(broker, client):
    consumer = subscribe(client, schema=schema.StringSchema())
    client.create_producer("t", schema=schema.StringSchema()).send("typed")
    client.create_producer("t").send(b"raw")
    assert [message.value() for message in receive(consumer, 2)] == ["typed", "raw"]
    assert broker.admin("GET", f"{SCHEMAS}/t/schema")["type"] == "STRING"

    client.create_producer("raw").send(b"raw")
    assert broker.request("GET", f"{SCHEMAS}/raw/schema")[0] == 404
