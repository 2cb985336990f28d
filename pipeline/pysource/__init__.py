"""What names mean, read from source that is never imported."""
