"""What the app asks of the library. Each function runs in a worker process, and returns plain values."""
