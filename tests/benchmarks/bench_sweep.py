"""What a sweep saves by sharing one warm probe."""

from .measure import TORCHKILN, Figure, process_cost

VARIANTS = ["gpt2", "bert", "vit", "llama", "llama_fused", "mixtral", "mixtral_dense"]


def figures(scratch):
    apart = sum(
        process_cost([*TORCHKILN, f"variant={name}", f"cache_dir=cache-{name}"], cwd=scratch).cpu
        for name in VARIANTS
    )
    together = process_cost([*TORCHKILN, "-m", f"variant={','.join(VARIANTS)}"], cwd=scratch).cpu
    detail = f"{together:.0f} s / {apart:.0f} s"
    yield Figure(
        "cold sweep of seven variants / seven cold runs", together / apart, at_most=0.6, detail=detail
    )
