"""What runs on each worker."""
