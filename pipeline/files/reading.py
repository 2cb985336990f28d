# transitional: import these from `filesystem`.
from .filesystem import kind_of, list_dir, missing_file, search

__all__ = ["kind_of", "list_dir", "missing_file", "search"]
