"""The service loop: frames from sockets through the engine to consumers."""
