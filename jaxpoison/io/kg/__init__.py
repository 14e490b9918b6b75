"""Facts and trained embeddings in files."""
