"""Tables for a paper: a `tabular` for the booktabs package. Strings from a spec are escaped."""

from rscg_bench.reports.tables import Grid

_MAX_COLUMNS = 6  # estimates with intervals that fit across a page; further columns form another block
_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon "
    "varphi chi psi omega"
)
_ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {
        letter: f"$\\{name}$"
        for letter, name in zip("αβγδεζηθικλμνξπρστυφχψω", _GREEK_NAMES.split(), strict=True)
    }
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "−": "$-$"}
)


def encode_latex(grid: Grid) -> bytes:
    block_count = -(-len(grid.headings) // _MAX_COLUMNS)
    width = -(-len(grid.headings) // block_count)
    lines = [rf"\begin{{tabular}}{{l{'r' * width}}}", r"\toprule"]
    lines += [
        rf"\multicolumn{{{width + 1}}}{{l}}{_escape_text(line)} \\" for line in (grid.title, grid.caption)
    ]
    for start in range(0, len(grid.headings), width):
        columns = slice(start, start + width)
        lines += [
            r"\midrule",
            _format_row(grid.corner, [_escape_text(heading) for heading in grid.headings[columns]]),
            r"\midrule",
        ]
        for name, cells in grid.rows:
            numbers = [
                r"\textbf" * cell.is_bold + _escape_text(cell.text.replace("-", "−"))
                for cell in cells[columns]
            ]
            lines.append(_format_row(name, numbers))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""]).encode()


def _format_row(name: str, cells: list[str]) -> str:
    return " & ".join([_escape_text(name), *cells]) + r" \\"


def _escape_text(text: str) -> str:
    """In braces, so that a row which starts with [ or * is not parsed as an argument of the line break."""
    return f"{{{text.translate(_ESCAPES)}}}"
