# transitional: import from `planner.resolution`.
from ..planner.resolution import plan_patches as plan_patches
