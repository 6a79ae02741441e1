"""A log of the states that a Markov chain visited."""

from collections.abc import Sequence

from rscg_env.io.options import Options
from rscg_env.io.roles import find_date_column
from rscg_env.io.table import Table
from rscg_env.io.text import casefold_text, format_items, prefix_errors


def read_states(options: Options, names: Sequence[str]) -> tuple[list[str], tuple[str, ...]]:
    """Return the states in `options.state_log`, in the order of its dates or else of its rows, and notes."""
    by_key = {casefold_text(name): name for name in names}

    def find_state(cell: str) -> str | None:
        return cell if cell in names else by_key.get(casefold_text(cell))

    with prefix_errors(options.state_log):
        table = Table(options.state_log, options, lambda row: any(map(find_state, row)))
        columns = [column for column in table.columns if any(map(find_state, column.sample))]
        if len(columns := table.select_columns(options.names) or columns) != 1:
            raise table.make_error(f"one column must hold states such as {names[0]!r}", "Pass --names COLUMN")
        (column,) = table.assign_role("states", columns)
        states = column.map_cells(find_state, f"one of {format_items(names)}")
        if date := find_date_column(table):
            days = date.parse_days(options.date_format)
            step = -1 if days[0] > days[-1] else 1  # if the newest day is first, so is its newest row
            states = [states[row] for row in sorted(range(len(states))[::step], key=days.__getitem__)]
    return states, table.describe_roles()
