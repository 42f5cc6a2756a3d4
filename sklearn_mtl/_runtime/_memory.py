"""How much more memory this process can have, and a refusal of what would not fit.

Linux grants any request, and kills the process when the pages are touched. Elsewhere a request
fails by itself or swap space grows, so nothing is refused here.
"""

import math
import re
from collections.abc import Iterator
from pathlib import Path

#: Less than this is not worth the time that it takes to ask the system.
NEGLIGIBLE = 50e6

#: An estimate may be too high, so only this share of it is taken to be certain.
SURE = 0.75

FEWER_WEIGHTS = "Raise prune, use fewer features, or use TopDownClassifier."
LESS_DATA = "Use fewer rows or features, or more memory."

_ROOT = Path("/")


def is_negligible(n_bytes: float) -> bool:
    return n_bytes < NEGLIGIBLE


def require(needed: float, purpose: str, remedy: str, available: float | None = None) -> None:
    """Raise MemoryError if about ``needed`` more bytes clearly cannot be had."""
    if is_negligible(needed):
        return
    available = available_memory() if available is None else available
    if SURE * needed > available:
        raise refusal(f"about {readable(needed)} for {purpose}", available, remedy)


def refusal(need: str, available: float, remedy: str) -> MemoryError:
    return MemoryError(f"The fit needs {need}, and {readable(available)} is available. {remedy}")


def readable(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.2f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.1f} MB"


def available_memory() -> float:
    """Return the bytes left under the tightest limit: the machine's, a container's or ulimit's."""
    machine = _table("proc/meminfo")
    swap = 1024 * machine.get("SwapFree", 0)
    rooms = [1024 * machine.get("MemAvailable", math.inf) + swap, *_cgroup_rooms(swap)]
    if limit := re.search(r"Max address space +(\d+)", _text("proc/self/limits")):
        rooms.append(int(limit[1]) - 1024 * _table("proc/self/status").get("VmSize", 0))
    return max(min(rooms), 0)


def _cgroup_rooms(swap: float) -> Iterator[float]:
    """Yield the room in this process's control group and in each above it, of either version."""
    for controller, path in re.findall(r"^\d+:(memory|):/(.*)", _text("proc/self/cgroup"), re.M):
        # A container may see its own group at the top, and none of the folders on this path.
        for group in (Path(path), *Path(path).parents):
            folder = Path("sys/fs/cgroup", controller, group)
            if controller:
                room = _room(folder, "memory.limit_in_bytes", "memory.usage_in_bytes") + swap
                both = _room(folder, "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes")
                room, prefix = min(room, both), "total_"
            else:
                room, prefix = _room(folder, "memory.max", "memory.current"), ""
                room += min(swap, _room(folder, "memory.swap.max", "memory.swap.current"))
            if room < math.inf:
                # Cached files count as used, but give way.
                counts = _table(folder / "memory.stat")
                cached = "active_file", "inactive_file", "slab_reclaimable"
                yield room + sum(counts.get(prefix + name, 0) for name in cached)


def _room(folder: Path, limit: str, usage: str) -> float:
    try:
        return int(_text(folder / limit)) - int(_text(folder / usage))
    except ValueError:  # The file is absent, or says "max".
        return math.inf


def _table(path: str | Path) -> dict[str, float]:
    return {name: int(value) for name, value in re.findall(r"^(\w+):?\s+(\d+)", _text(path), re.M)}


def _text(path: str | Path) -> str:
    try:
        return (_ROOT / path).read_text(errors="replace")
    except OSError:
        return ""
