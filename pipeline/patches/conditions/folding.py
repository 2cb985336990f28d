# transitional: import from `evaluation`.
from .evaluation import Known as Known
from .evaluation import fold as fold
