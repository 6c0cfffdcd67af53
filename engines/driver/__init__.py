"""What the engines share in the process that starts their workers."""
