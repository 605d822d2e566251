"""Text to a tree with spans, and back. The only user of lark."""
