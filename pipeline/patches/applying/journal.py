from ..deployment.journal import originals as originals  # transitional
