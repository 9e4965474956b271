from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.cell_values import is_filled
from edgewise.data.dataset import Columns
from edgewise.tasks.targets.base import UNKNOWN_CLASS, class_indices, class_names
from edgewise.tasks.targets.flags import Flags


class LabelSets(Flags):
    """One column that lists any number of labels for each item. Each label is then a flag."""

    kind: Literal["label_sets"] = "label_sets"  # type: ignore[assignment]
    source: str

    @classmethod
    def of(cls, source: str, visible: pa.Array) -> Self:
        labels = class_names(visible.flatten())
        return cls(source=source, columns=labels, names=[["0", "1"]] * len(labels))

    @property
    def label_columns(self) -> list[str]:
        return [self.source]

    def truth(self, labels: Columns) -> np.ndarray:
        lists = labels[self.source]
        if not pa.types.is_list(lists.type):
            lists = pa.ListArray.from_arrays(np.arange(len(lists) + 1, dtype=np.int32), lists, mask=lists.is_null())
        items, flags = pc.list_parent_indices(lists).to_numpy(), class_indices(lists.values, self.columns)
        is_known = flags > UNKNOWN_CLASS
        truth = np.zeros((len(lists), self.width))
        truth[items[is_known], flags[is_known].astype(np.int64)] = 1
        truth[~is_filled(lists)] = np.nan
        return truth
