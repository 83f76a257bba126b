"""The service sharded over Ray actors."""
