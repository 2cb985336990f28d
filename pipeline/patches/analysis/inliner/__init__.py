"""Copy a replacement's source into its target's module, where that provably keeps its meaning."""
