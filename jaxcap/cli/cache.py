"""`jaxcap cache`, which shows what the cache holds, or clears it."""

import argparse

from jaxcap.base import cache
from jaxcap.cli.tables import format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clear", action="store_true", help="delete all that jaxcap can make again"
    )


def run(arguments: argparse.Namespace) -> None:
    limit = cache.features_limit()
    if arguments.clear:
        before = sum(map(cache.size_of_kind, cache.KINDS))
        in_use = cache.clear()
        freed = max(before - sum(map(cache.size_of_kind, cache.KINDS)), 0)
        print(f"Freed {freed / 1e6:,.1f} MB. The records of outputs and sweeps are kept.")
        for entry in in_use:
            print(f"Kept {entry}, which a running process is using.")
        print()
    sizes = {kind.title: cache.size_of_kind(kind) for kind in cache.KINDS}
    sizes["Total"] = sum(sizes.values())
    rows = [[title, f"{size / 1e6:,.1f}"] for title, size in sizes.items()]
    print(format_table([[str(cache.cache_folder()), "MB"], *rows]))
    print(f"\nThe features' limit is {limit / 1e9:g} GB, which JAXCAP_FEATURES_GB sets.")
