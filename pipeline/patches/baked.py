# transitional: import from `results`.
from .results import BakedFile as BakedFile
