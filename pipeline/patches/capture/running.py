from .observation import observe as observe  # transitional
