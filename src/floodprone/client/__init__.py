"""Talks to a gateway. It needs only gRPC, and none of the `cluster` extra."""
