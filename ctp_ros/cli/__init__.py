"""The ctp command: arguments only, with heavy imports deferred."""
