"""A setting of glibc's allocator for programs that own their process."""

import ctypes
import platform

# From <malloc.h>.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8


def keep_freed_memory() -> None:
    """Makes glibc reuse large blocks. Call it before JAX starts its threads.

    On a CPU every step allocates its working memory anew. By default glibc maps such a block
    afresh each time, and the kernel then faults in and clears every page of it.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_ARENA_MAX, 1)  # Other threads' arenas map large blocks regardless.
    mallopt(_M_TRIM_THRESHOLD, -1)  # Never.


def return_huge_blocks() -> None:
    """Exempts blocks of over 512 MB, of which the heap would come to keep several for one."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        if mallopt(_M_MMAP_THRESHOLD, 2**29):  # Before glibc 2.35, it refuses so high a one.
            mallopt(_M_MMAP_MAX, 2**16)
