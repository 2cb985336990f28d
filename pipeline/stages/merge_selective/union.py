# transitional: import this from `selective.sweep`.
from ...selective.sweep import write_union as write_union
