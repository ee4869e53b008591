from collections.abc import Sequence
from dataclasses import dataclass

SPARSE = ("message_passing", "segment_softmax", "edge_attention")
ON_GRAPHS = (*SPARSE, "graph_attention", "sat_layer")
ON_TIMES = ("lstm", "time2vec")

# Widths of 16-256, 1-8 heads, graphs of 2-4,000 nodes (n spans give 4n - 2) and batches of 1-4,096.
SWEEP = (
    "graphs=1,spans=27,sequences=1,times=16",
    "graphs=16,width=16,heads=1,sequences=16,times=256",
    "graphs=64,width=21,heads=3,sequences=64,times=1024",
    "graphs=64,width=100,heads=5,sequences=64,times=1024",
    "graphs=32,width=256,heads=8,sequences=32,times=512",
    "graphs=4096,spans=1:3,width=32,heads=8,sequences=4096,times=65536",
    "graphs=1,spans=1000,width=128,heads=2,sequences=4,times=64",
    "graphs=3,spans=200:300,width=255,heads=1,sequences=301,times=3001",
    "graphs=333,spans=2:9,width=77,heads=7,sequences=7,times=1",
)


@dataclass(frozen=True)
class Shape:
    name: str
    flags: Sequence[str]  # of tailgrad_bench
    ops: Sequence[str] = ()  # none: all


def from_settings(settings: str, name: str = "", ops: Sequence[str] = ON_GRAPHS + ON_TIMES) -> Shape:
    if not all("=" in setting for setting in settings.split(",")):
        raise ValueError(f"the shape {settings} is neither a known name nor like graphs=8,width=96")
    return Shape(name or settings, [f"--{setting}" for setting in settings.split(",")], ops)


def shapes_named(name: str, device: str) -> list[Shape]:
    graphs, nodes = (16384, 1_000_000) if device == "cuda" else (2048, 100_000)
    large = f"graphs={graphs},sequences={graphs},times={16 * graphs}"
    match name:
        case "default":
            return [Shape("256 graphs", [])]
        case "large":
            return [from_settings(large, f"{graphs:,} graphs", (*SPARSE, "graph_attention", *ON_TIMES))]
        case "power-law":
            return [from_settings(f"power-law={nodes}", f"power law of {nodes:,} nodes", SPARSE)]
        case "sweep":
            return [*map(from_settings, SWEEP), *shapes_named("power-law", device)]
        case _:
            return [from_settings(name)]
