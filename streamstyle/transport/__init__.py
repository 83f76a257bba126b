"""Topics, sockets and keys: how messages travel over ZeroMQ."""
