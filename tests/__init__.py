"""The tests, by subject. support/ has what they share, and conformance/ what every op must pass."""
