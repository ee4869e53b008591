"""The results as an HTML page. apps/report/page.h describes what the page takes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from racing.table import COLUMNS, Table

Json = dict[str, Any]


def axis(label: str, scale: str = "logarithmic") -> Json:
    return {"label": label, "scale": scale, "max": 0}


def series(name: str, style: str, colour: int, x: Sequence[float], y: Sequence[float]) -> Json:
    return {"name": name, "style": style, "colour": colour, "x": x, "y": y}


def section(heading: str, **contents: Any) -> Json:
    empty = {"paragraphs": [], "table": {"rows": []}, "charts": [], "diagrams": [], "choices": []}
    return {"heading": heading, **empty, **contents}


def figures_of(table: Table, shape: str) -> Json:
    results = [result for result in table.results if result.shape == shape]
    ratios = {
        "title": "The fastest peer's time over tailgrad's",
        "x": axis("ratio", "linear"),
        "y": axis(""),
        "bars": [result.op for result in results],
        "series": [series("ratio", "bars", 0, [], [result.ratio for result in results])],
    }
    points = [
        series(op, "points", colour, [timing.gflop_per_s / timing.gb_per_s], [timing.gflop_per_s])
        for colour, (op, _, timing, _) in enumerate(
            result for result in results if result.timing.gb_per_s and result.timing.gflop_per_s
        )
    ]
    corners = [0.05, table.gflop_per_s / table.gb_per_s, 1000]
    roof = series(
        "limit", "dashed", -1, corners, [min(table.gflop_per_s, x * table.gb_per_s) for x in corners]
    )
    roofline = {
        "title": "Roofline",
        "x": axis("FLOP for each byte that must move"),
        "y": axis("GFLOP/s") | {"max": 2 * table.gflop_per_s},
        "bars": [],
        "series": [*points, roof],
    }
    return section(shape, charts=[ratios, roofline])


def write_report(path: Path, template: Path, table: Table) -> None:
    shapes = dict.fromkeys(result.shape for result in table.results)
    sections = [
        section(
            "Ratios and limits",
            paragraphs=[*table.preamble, "An op whose data stays in the cache can lie above the roof."],
            choices=[figures_of(table, shape) for shape in shapes],
        ),
        section("All times", table={"rows": [COLUMNS, *table.rows], "text_columns": 2}),
    ]
    data = json.dumps({"title": "tailgrad against its peers", "sections": sections}).replace("<", r"\u003c")
    path.write_text(template.read_text("utf-8").replace("REPORT_AS_JSON", data), "utf-8")
