"""A private Geminga, the Pulsar-compatible broker, for a test.

with Geminga(init="topics: {orders: {subscriptions: [billing]}}") as broker:
    client = pulsar.Client(broker.service_url)
"""

from ._broker import Fault, Geminga
from ._errors import GemingaError, RefusedError
from ._program import find_program

__all__ = ["Fault", "Geminga", "GemingaError", "RefusedError", "find_program"]
