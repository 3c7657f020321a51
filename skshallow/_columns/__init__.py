"""From users' containers and labels to matrices."""
