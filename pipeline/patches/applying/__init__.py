"""Write an overlay into the source trees, and take it out again."""
