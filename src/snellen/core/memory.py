"""One hint to the allocator, for programs that make many temporary arrays."""

from functools import cache

_BLOCK = 31 << 20  # just under the largest size that glibc adapts to


@cache
def keep_freed_memory() -> None:
    """Free one large block, after which glibc reuses smaller ones instead of mapping them anew.

    Page faults otherwise take up to a quarter of NumPy's time. Elsewhere this does nothing.
    """
    bytes(_BLOCK)
