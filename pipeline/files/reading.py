# transitional: import these from `filesystem`.
from .filesystem import kind_of, list_dir, search

__all__ = ["kind_of", "list_dir", "search"]
