"""How each patch can be baked without changing its meaning."""
