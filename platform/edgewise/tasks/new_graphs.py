"""Answers about molecules and graphs that arrive in a query."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgewise.data.dataset import Dataset
from edgewise.data.given_graphs import graph_of_lists, graphs_of_smiles
from edgewise.errors import UserError, listing
from edgewise.request.queries import NewGraphsQuery
from edgewise.tasks.answering import rows_or_errors
from edgewise.tasks.contract import Answer, Blueprint, Row


def answer_new_graphs(
    query: NewGraphsQuery, blueprint: Blueprint, score: Callable[[Dataset], list[Row]]
) -> Answer | None:
    """None if the query brings no graphs. `score` gives a row for each member of a set."""
    smiles, graphs, inputs = query.smiles or [], query.graphs or [], blueprint.preprocessing
    if query.smiles is None and query.graphs is None:
        return None
    if inputs is None or blueprint.node_count or blueprint.request.upstream_model_id:
        raise UserError(
            "This model rests on a vector for each node that it was trained on, so it cannot read new graphs."
        )

    if unread := query.features.keys() - {encoder.name for encoder in inputs.graphs}:
        raise UserError(f"query.features: this model does not read {listing(sorted(unread))}.")

    def features(rows: slice) -> dict[str, list[Any]]:
        return {name: values[rows] for name, values in query.features.items()}

    def of_smiles(page: slice) -> list[Row]:
        dataset, problems = graphs_of_smiles(smiles[page], features(page), inputs)
        identities = [{"smiles": text} for text in smiles[page]]
        valid = ~np.isin(np.arange(len(identities)), list(problems))
        return rows_or_errors(identities, valid, score(dataset) if dataset else [], problems.__getitem__)

    def of_graph(position: int) -> Row:
        try:
            return {"position": position} | score(
                graph_of_lists(graphs[position], features(slice(position, position + 1)), inputs, blueprint.directed)
            )[0]
        except UserError as error:
            return {"position": position, "error": str(error)}

    if query.smiles is not None:
        return Answer(len(smiles), of_smiles)
    return Answer(len(graphs), lambda page: list(map(of_graph, range(len(graphs))[page])))
