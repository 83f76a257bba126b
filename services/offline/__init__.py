"""Files through the engine, with no sockets: `classify` and `explain`."""
