"""`KnowledgeGraph`: building, splitting and indexing it."""
