"""From an upload to its stored scores: the queue, the workers and their child processes."""
