from ..deployment.known_sources import remember_sources as remember_sources  # transitional
