"""A tour on seeded synthetic data."""
