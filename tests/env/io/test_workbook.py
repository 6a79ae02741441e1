import re
import zipfile

import pytest

import rscg_env as rs
from rscg_env.io.game_reader import read_game
from tests.env.io.samples import (
    BODY,
)


def write_ods(path, **sheets):
    """The smallest OpenDocument spreadsheet that holds these rows."""

    def format_cell(value):
        kind = (
            'office:value-type="string"'
            if isinstance(value, str)
            else f'office:value-type="float" office:value="{value}"'
        )
        return f"<table:table-cell {kind}><text:p>{value}</text:p></table:table-cell>"

    tables = "".join(
        f'<table:table table:name="{name}">'
        + "".join(f"<table:table-row>{''.join(map(format_cell, row))}</table:table-row>" for row in rows)
        + "</table:table>"
        for name, rows in sheets.items()
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        archive.writestr("content.xml", f"<office:spreadsheet>{tables}</office:spreadsheet>")
    return path


def test_read_game_selects_sheet(tmp_path):
    first, second = [["Party", "Seats"], ["A", 1.234], ["B", 3]], [["A", 5], ["B", 7]]
    path = write_ods(tmp_path / "body.ods", Notes=[["Read me"]], Old=first, New=second)
    read = read_game(path, quota="majority")
    assert read.game.weights.tolist() == [1.234, 3]
    assert "The sheet is 'Old'; --sheet picks another: 'Notes', 'New'." in read.notes
    for sheet in ("New", 3):
        assert rs.load_game(path, "majority", sheet=sheet).weights.tolist() == [5, 7]
    with pytest.raises(ValueError, match="Did you mean 'New'"):
        rs.load_game(path, "majority", sheet="Neww")
    path.write_text(BODY)
    with pytest.raises(ValueError, match="cannot open the workbook"):
        rs.load_game(path, "majority")


def test_read_log_finds_sheet_without_numbers(tmp_path):
    rows = [["team", "time"], ["A+B", "3:25"], ["A+C", "3:40"]]
    path = write_ods(tmp_path / "relay.ods", Notes=[["Read me"]], Results=rows)
    assert rs.read_log(path, value="time").scores.tolist() == [-205, -220]


def write_xlsx(path, cells, merged=()):
    """Write a minimal workbook from values by address. Text that begins with # becomes an error cell."""
    rows = {}
    for address, value in cells.items():
        kind = "n" if not isinstance(value, str) else "e" if value.startswith("#") else "str"
        rows.setdefault(int(re.sub(r"\D", "", address)), []).append(
            f'<c r="{address}" t="{kind}"><v>{value}</v></c>'
        )
    data = "".join(f'<row r="{number}">{"".join(row)}</row>' for number, row in sorted(rows.items()))
    merges = "".join(f'<mergeCell ref="{addresses}"/>' for addresses in merged)
    schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationships><Relationship Id="a" Type="{schema}/{{}}" Target="{{}}"/></Relationships>'
    sheets = '<sheets><sheet name="Data" sheetId="1" r:id="a"/></sheets>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", link.format("officeDocument", "xl/workbook.xml"))
        archive.writestr("xl/_rels/workbook.xml.rels", link.format("worksheet", "worksheets/sheet1.xml"))
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{schema}">{sheets}</workbook>')
        content = f"<sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells>"
        archive.writestr("xl/worksheets/sheet1.xml", f"<worksheet>{content}</worksheet>")
    return path


VOTERS = {"B3": "player", "B4": "A", "B5": "B", "B6": "C", "C3": "weight", "C4": 4, "C5": 3, "C6": 2}


@pytest.mark.parametrize("address", ["B5", "C6", "D4"])
def test_read_sheets_reports_address_of_error_cell(tmp_path, address):
    path = write_xlsx(tmp_path / "body.xlsx", VOTERS | {"D3": "veto", "D5": "yes", address: "#N/A"})
    with pytest.raises(ValueError, match=f"cell {address} holds the error #N/A"):
        rs.load_game(path, "majority")


def test_read_sheets_allows_error_cell_in_ignored_column(tmp_path):
    path = write_xlsx(tmp_path / "body.xlsx", VOTERS | {"D3": "ratio", "D4": "#DIV/0!"})
    assert rs.load_game(path, "majority").weights.tolist() == [4, 3, 2]


def test_read_sheets_fills_merged_ranges_except_titles(tmp_path):
    cells = VOTERS | {"B1": "Council", "D3": "veto", "D4": "yes", "E3": "bloc", "E4": "Left", "E5": "Right"}
    result = read_game(write_xlsx(tmp_path / "body.xlsx", cells, ["B1:E2", "D4:D5", "E5:E6"]), quota=5)
    assert (result.game.vetoes, result.blocs) == ((0, 1), [["A"], ["B", "C"]])
    assert "Left out as titles or footnotes: line 1." in result.notes


def test_read_sheets_fills_ods_merged_ranges_and_reports_errors(tmp_path):
    rows = [["player", "weight", "veto"], ["A", 4, "no"], ["B", 3, "yes"], ["C", 2]]
    with zipfile.ZipFile(write_ods(tmp_path / "body.ods", Notes=[["Read me"]], Data=rows)) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}

    def load_with_attributes(attributes):
        with zipfile.ZipFile(tmp_path / "body.ods", "w") as archive:
            for name, text in members.items():
                archive.writestr(name, text.replace("><text:p>yes", f" {attributes}><text:p>yes"))
        return rs.load_game(tmp_path / "body.ods", 5)

    assert load_with_attributes('table:number-rows-spanned="2"').vetoes == (1, 2)
    with pytest.raises(ValueError, match="cell C3 holds the error"):
        load_with_attributes('office:string-value="" calcext:value-type="error"')


@pytest.mark.parametrize(("address", "column_count"), [("Z1048576", "26"), ("XFD1048576", "16,384")])
def test_read_sheets_checks_cell_limit_before_loading(tmp_path, monkeypatch, address, column_count):
    monkeypatch.delattr("python_calamine.CalamineWorkbook.get_sheet_by_name")
    with pytest.raises(ValueError, match=f"too large: .* row 1,048,576 and column {column_count}"):
        rs.load_game(write_xlsx(tmp_path / "body.xlsx", VOTERS | {address: "x"}), "majority")


def test_load_game_rejects_percent_quota_of_workbook_fractions(tmp_path):
    path = write_xlsx(tmp_path / "body.xlsx", VOTERS | {"C4": 0.44, "C5": 0.315, "C6": 0.08})
    with pytest.raises(ValueError, match=r"--quota 0\.5; .*--quota 0\.4175"):
        rs.load_game(path, "50%")
