"""What all six services share: settings, the store, the broker, the server and the workers."""
