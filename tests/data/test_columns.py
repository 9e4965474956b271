"""Mixed columns as features, in the spellings that people save them in."""

import csv
import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise
from edgewise import UserError
from edgewise.data.features import Preprocessing
from edgewise.data.matrix_columns import as_dense
from tests.helpers import load
from tests.samples import read_csv, write_csv

DATES = [datetime.date(2024, 1, 31), datetime.date(2023, 2, 3), datetime.date(2022, 12, 1), datetime.date(2024, 7, 4)]
AMOUNTS = [1234.5, -20.25, 0.5, 1000000.75]


@pytest.fixture
def column(tmp_path):
    def read(cells, name="value", **options):
        nodes = write_csv(
            tmp_path / "nodes.csv", [["id", name], *([f"n{row}", cell] for row, cell in enumerate(cells))]
        )
        edges = write_csv(
            tmp_path / "edges.csv", [["source", "target"], *([f"n{row}", "n0"] for row in range(len(cells)))]
        )
        return load(nodes=nodes, edges=edges, header=True, **options).dataset

    return read


def encoded(dataset):
    return as_dense(Preprocessing.fit(dataset, "none", True).node_features(dataset).expanded())


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d", "%Y-%m-%dT00:00:00Z"],
)
def test_dates(column, spelling):
    found = column([date.strftime(spelling) for date in DATES]).nodes.features["value"]
    assert [moment.date() for moment in found.to_pylist()] == DATES


def test_a_date_that_reads_two_ways_needs_an_option(column):
    with pytest.raises(UserError, match=r"line 2: '01/02/2024'.*data.day_first"):
        column(["01/02/2024", "03/04/2024"])
    assert column(["01/02/2024", "03/04/2024"], day_first=True).nodes.features["value"][0].as_py().month == 2


@pytest.mark.parametrize(
    "spell",
    [
        "{:,.2f}".format,
        "${:,.2f}".format,
        "{:.10e}".format,
        lambda number: f"{number:,.2f} €".translate({44: 46, 46: 44}),
        lambda number: f"{number:,.2f}".translate({44: 0xA0, 46: 44}),
        lambda number: f"({-number})" if number < 0 else number,
    ],
)
def test_numbers(column, spell):
    assert column(list(map(spell, AMOUNTS))).nodes.features["value"].to_pylist() == AMOUNTS


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("active", ["TRUE", "false", "True", "false"], "category"),
        ("account_type", [1, 2, 3, 1, 2, 3, 1], "category"),
        ("zip", ["01234", "01234", "55555", "55555"], "category"),
        ("genres", ["a|b", "b", "a|c", "b|c"], "tags"),
        ("vector", ["[1.5, 2]", "[0, 1]", "[3, 4]"], "matrix"),
        ("email", [f"user{row}@example.com" for row in range(30)], None),
        ("embedding", ["[1.5 2. ]", "[ 0.  -1.e-03]", "[3. 4.]"], "matrix"),
        ("contact", [f"+49170{7919 * row:07}" for row in range(30)], None),
        ("card", [4111_0000_0000_0000 + 7919 * row for row in range(30)], None),
        ("customer_id", [7 * row + 1000 for row in range(30)], None),
    ],
)
def test_kinds(column, name, cells, kind):
    assert Preprocessing.fit(column(cells, name), "none", True).kinds.get(name) == kind


def test_categories_and_tags_match_in_any_letter_case(column):
    assert encoded(column(["Shop", "shop", "BANK", "Bank", "bank"])).tolist() == [[0, 1]] * 2 + [[1, 0]] * 3
    assert encoded(column(["A|b", "", "a|B|b", "b|c"])).tolist() == [[1, 1, 0], [0, 0, 0], [1, 1, 0], [0, 1, 1]]


@pytest.mark.parametrize(
    ("earlier", "later"), [(["True", "False", "True"], [1, 0, 1]), ([1, 2, 1], ["1.0", "2.0", "1.0"])]
)
def test_a_category_keeps_its_place_when_an_export_respells_it(column, earlier, later):
    trained, newer = (column(cells, category_columns="value") for cells in (earlier, later))
    inputs = Preprocessing.fit(trained, "none", True).node_features(newer)
    assert as_dense(inputs.expanded()).tolist() == encoded(trained).tolist()


def test_one_huge_amount_leaves_the_others_apart(column):
    values = encoded(column([*np.linspace(1.5, 100, 200), 1e9]))[:, 0]
    assert np.ptp(values[:-1]) > 0.5


@given(
    st.lists(st.text(st.sampled_from("aB7é,;\"\n |='#"), max_size=5), min_size=3, max_size=12, unique=True),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_ids_come_back_as_written(tmp_path_factory, middles, separator, line_end, encoding):
    ids, text = [f"x{middle}x" for middle in middles], io.StringIO()
    pairs = list(zip(ids, ids[1:] + ids[:1], strict=True))
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows([("source", "target"), *pairs])
    (path := tmp_path_factory.mktemp("ids") / "edges.csv").write_bytes(text.getvalue().encode(encoding))
    dataset = load(edges=path, directed=True).dataset
    assert {tuple(dataset.node_names.take(ends).to_pylist()) for ends in dataset.endpoints.T} == set(pairs)


def test_csv_parquet_xlsx_and_frames_give_the_same_data(tmp_path):
    nodes = pd.DataFrame({"id": ["007", "7", "NA", "b"], "opened": DATES, "amount": AMOUNTS, "label": [0, 1, 1, 0]})
    edges = pd.DataFrame({"source": ["007", "7", "NA"], "target": ["7", "NA", "b"]})
    book = openpyxl.Workbook()
    for name, frame in (("nodes", nodes), ("edges", edges)):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
        frame.to_parquet(tmp_path / f"{name}.parquet")
        sheet = book.create_sheet(name)
        for row in [["Quarterly export"], [], list(frame.columns), *frame.to_numpy().tolist()]:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    sources = [
        {key: tmp_path / form.format(key) for key in ("nodes", "edges")}
        for form in ("{}.csv", "{}.parquet", "book.xlsx#{}")
    ]
    sources.append({"nodes": nodes, "edges": edges})
    assert len({edgewise.load_data(source, progress=False)["fingerprint"] for source in sources}) == 1


def test_preprocessing_travels_with_the_model(communities, tmp_path):
    header, *rows = read_csv(communities["nodes"])
    rows = [[*row[:2], row[4], row[5], DATES[n % 4], "|".join("pqrs"[n % 3 : n % 3 + 2])] for n, row in enumerate(rows)]
    header = [*header[:2], "shape", "label", "opened on", "tags"]
    data = {"edges": communities["edges"], "nodes": write_csv(tmp_path / "old.csv", [header, *rows])}
    model = edgewise.train(
        task="node_classification", model="MLP", data=data, train_config={"epochs": 5}, progress=False
    )
    # Fewer rows, so other means, and in other spellings.
    newer = [[row[0], row[1], row[2].upper(), row[4].strftime("%d.%m.%Y"), row[5]] for row in rows[:100]]
    other = data | {"nodes": write_csv(tmp_path / "new.csv", [["ID", "X", "Shape", "Opened_On", "Tags"], *newer])}
    query, config = {"nodes": ["n1", "n2"]}, {"return_prob": True, "allow_version_mismatch": True}
    own, again = (
        edgewise.infer(model["model_id"], query, config, data=given)["predictions"] for given in (None, other)
    )
    assert [row["probabilities"] for row in again] == [pytest.approx(row["probabilities"]) for row in own]


def test_a_named_column_beside_the_molecules_is_learned_from(molecules, tmp_path):
    rows = [[row[0], heat, 10 * heat] for row in read_csv(molecules["path"])[1:] for heat in (1.5, 3.5)]
    data = {"path": write_csv(tmp_path / "heat.csv", [["smiles", "heat", "y"], *rows]), "feature_columns": "heat"}
    model = edgewise.train(task="graph_regression", data=data, train_config={"epochs": 40}, progress=False)["model_id"]
    cold, _, hot = edgewise.infer(model, {"smiles": ["CC1CC1", "?", "CC1CC1"], "features": {"heat": [1.5, 0, 3.5]}})[
        "predictions"
    ]
    assert hot["value"] - cold["value"] == pytest.approx(20, abs=5)
    with pytest.raises(UserError, match="must give the features 'heat'"):
        edgewise.infer(model, {"smiles": ["CC"]})
