"""The pages that runs write."""
