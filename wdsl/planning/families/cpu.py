"""Default parameters of the C kernels. A tile is held in registers, and a block in a cache."""

from wdsl.base.sizes import ceil_div, round_up
from wdsl.model import Matmul
from wdsl.planning.families.family import Choice, Family, narrowest_tile

_AVX512 = ("avx512", "avx512_vnni", "avx512_bf16")


def _blocks(choice: Choice, case: Matmul) -> None:
    n, prefer, limits = _columns(choice, case), choice.prefer, choice.target.limits
    x86, looks_up = choice.path in ("avx2", *_AVX512), _looks_up(case)
    stream = prefer("stream", n <= _most_streamed_columns(choice, case))
    if x86 and stream and choice.loads:
        # The busiest expert decides, as the others take narrower tiles.
        tile_n = prefer("tile_n", max(choice.loads))
        vectors = 3 if not looks_up and (tile_n <= 2 or choice.path != "avx2") else 1
        tile_m = prefer("tile_m", vectors * (8 if choice.path == "avx2" else 16))
    elif x86 and stream and looks_up:  # The look-ups need the registers.
        tile_n = prefer("tile_n", n)
        tile_m = prefer("tile_m", 8 if choice.path == "avx2" else 32 if tile_n <= 2 else 16)
    elif choice.path == "avx2" and stream and _has_wide_levels(case):  # Each row costs more registers.
        tile_n = prefer("tile_n", narrowest_tile(n, 8))
        tile_m = prefer("tile_m", 24 if tile_n == 1 else 16 if tile_n <= 3 else 8)
    elif choice.path == "avx2":  # A narrower tile leaves registers for more rows.
        tile_n = prefer("tile_n", narrowest_tile(n, 8) if stream or n <= 8 else _four_or_six(n, 5))
        tile_m = prefer("tile_m", 24 if tile_n <= 2 else 16 if tile_n <= 6 else 8)
    elif choice.path in _AVX512:
        tile_n = prefer("tile_n", n if n <= 7 else narrowest_tile(n, 6) if stream else 4)
        tile_m = prefer("tile_m", 64 if tile_n <= 2 else 48 if tile_n <= 4 else 32)
    else:  # i8mm takes columns in pairs.
        prefer("tile_n", min(round_up(n, 2) if choice.path == "i8mm" else n, 4))
        tile_m = prefer("tile_m", 16 if choice.path in ("dotprod", "i8mm") else 8)
    tile_n = choice.values["tile_n"]
    if not choice.loads and -n % tile_n > n / 32:  # A narrower last tile is worth compiling.
        prefer("tail_n", n % tile_n)
    # A tile's unpacked weights stay in L1, and a block of activations in L2.
    block_k = prefer("block_k", 16384 if stream else limits["l1_bytes"] // (4 * tile_m))
    prefer("block_n", limits["l2_bytes"] // (3 * block_k))
    # Streaming reuses nothing between rows, so shorter tasks cost little, and threads end closer together.
    prefer("block_m", _rows_of_a_task(choice, case) // (2 if stream and not choice.loads else 1))


def _dense(choice: Choice, case: Matmul) -> None:
    n, prefer, path = case.n, choice.prefer, choice.path
    x86 = path == "avx2" or path in _AVX512
    if choice.loads:  # An expert with fewer slots takes a narrower tile.
        prefer("tile_n", 6 if x86 else 4 if path == "generic" else 8)
    elif x86:
        prefer("tile_n", n if n <= 6 else _four_or_six(n, 20 if path == "avx2" else 5))
    elif path == "i8mm":
        prefer("tile_n", round_up(n, 2) if n <= 4 else 8)
    else:
        prefer("tile_n", min(n, 4) if path == "generic" or n <= 4 else 8 if n <= 64 else 12)
    f32_rows = 64 if path in _AVX512 else 16 if path == "avx2" else 8
    tile_m = prefer("tile_m", f32_rows // 2 if choice.mul == "f64" else f32_rows)
    # A's panel leaves 16 KiB of L1 to B and the tile. Beside few columns it is shorter, so that prefetching
    # keeps pace.
    row_bytes = (choice.target.limits["l1_bytes"] - 16384) // tile_m
    if choice.loads:  # A comes from memory, which delivers long runs sooner.
        prefer("block_k", 256)
    elif path == "avx512_vnni":
        prefer("block_k", 256 if n <= 64 else row_bytes)
    else:
        longest = 64 if n <= 24 else 128 if n <= 64 else 512
        prefer("block_k", min(longest, row_bytes // {"f64": 8, "i8": 2}.get(choice.mul, 4)))
    few_columns = min(512, case.m * case.batch // (4 * choice.threads))
    prefer("block_m", few_columns if n <= 64 and not choice.loads else _rows_of_a_task(choice, case))


def _narrow(choice: Choice, case: Matmul) -> None:
    n, prefer = max(choice.loads, default=case.n), choice.prefer
    tile_n = prefer("tile_n", narrowest_tile(n, 4))
    prefer("block_m", 16)
    if case.layout[0] == "t":  # Each row is a dot product, and B's part of it stays in L2.
        prefer("tile_m", 16)
        prefer("block_k", choice.target.limits["l2_bytes"] // (32 * n))
    else:  # Long runs of each column are added up. If they are read more than once, they must stay cached.
        prefer("tile_m", 1024 if case.m * case.batch >= 2048 * choice.threads else 256)
        prefer("block_k", 4096 if n == tile_n else 128)


def _columns(choice: Choice, case: Matmul) -> int:
    """Count the columns that share an A. With experts, that is the load which an average slot meets."""
    return ceil_div(sum(load**2 for load in choice.loads), sum(choice.loads)) if choice.loads else case.n


def _most_streamed_columns(choice: Choice, case: Matmul) -> int:
    """Streamed weights are unpacked anew for each tile of columns, which pays only for so many."""
    widest_tile = 8 if choice.path in ("avx2", *_AVX512) else 4
    if _looks_up(case):
        return widest_tile
    if choice.loads:  # An expert's weights come from memory, and the wait hides more unpacking.
        return 2 * widest_tile
    if choice.path == "avx2":  # Streaming multiplies wide levels as bytes, and so spares widening them.
        return (4 if _has_wide_levels(case) else 2) * widest_tile
    if choice.path in _AVX512:  # Short sub-blocks have twice the scales to unpack.
        return (3 if case.format and case.format.coding.sub_block == 16 else 4) * widest_tile
    return widest_tile


def _looks_up(case: Matmul) -> bool:
    book = case.format and case.format.coding.codebook
    return bool(book and book.index_bits)


def _has_wide_levels(case: Matmul) -> bool:
    """Say whether four products of the format's levels and int8 activations can overflow 16 bits."""
    assert case.format
    coding = case.format.coding
    return max(map(abs, coding.table or (coding.zero,))) > 64


def _four_or_six(n: int, percent: int) -> int:
    """Six columns a tile are faster, unless four leave so many percent fewer once n is padded."""
    return 4 if 100 * round_up(n, 4) < (100 - percent) * round_up(n, 6) else 6


def _rows_of_a_task(choice: Choice, case: Matmul) -> int:
    """Each thread should get about 16 tasks, so that all end together."""
    if choice.loads:  # The kernel cuts its tasks by the routing.
        return 128
    column_blocks = ceil_div(case.n, choice.values["block_n"])
    return min(128, case.m * case.batch * column_blocks // (16 * choice.threads))


FAMILIES = {"blocks": Family(_blocks), "dense": Family(_dense), "narrow": Family(_narrow)}
