"""The request: one schema for files, overrides and Python.

A default here holds unless the task's recipe has another. `model_fields_set` tells what the user chose.
"""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from edgewise.errors import listing, suggestion
from edgewise.request.base import Schema
from edgewise.request.traits import BACKBONE_NAMES, METHOD_TRAITS, PRETRAIN, TASK_TRAITS, TaskTraits


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _one_of(name: str, choices: Collection[str]) -> str:
    for choice in choices:
        if choice.lower() == name.lower():
            return choice
    raise ValueError(f"{name!r} is unknown. {suggestion(name, choices)}")


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_list)]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Device = Literal["auto", "cpu", "cuda"]


class DataConfig(Schema):
    path: str | None = Field(None, description="An OGB, Planetoid or TU folder, or a table of SMILES.")
    edges: str | None = Field(None, description="A table with one edge a row.")
    nodes: str | None = Field(None, description="A table with one node a row, beside `edges`.")
    dataset_id: str | None = Field(None, description="A data set that the workspace already holds.")

    id_column: Text | None = Field(None, description="The column of node or molecule ids.")
    source_column: Text | None = Field(None, description="The column where each edge starts.")
    target_column: Text | None = Field(None, description="The column where each edge ends.")
    label_columns: Texts | None = Field(None, description="What to predict. Several columns are several tasks.")
    feature_columns: Texts | None = Field(None, description="The only columns to use as features.")
    exclude_columns: Texts | None = Field(None, description="Columns to keep out of the features.")
    smiles_column: Text | None = Field(None, description="The column of SMILES strings.")
    split_column: Text | None = Field(None, description="A column of train, val or valid, test; blank for none.")
    weight_column: Text | None = Field(None, description="The column of edge weights.")
    header: bool | None = Field(None, description="Whether tables start with column names. Omitted: guessed.")
    null_values: Texts | None = Field(None, description="Spellings of a missing label or feature, beside a blank.")
    directed: bool | None = Field(
        None, description="Whether edges have a direction. Omitted: no, or as the format says."
    )
    on_invalid: Literal["skip", "fail"] = Field("skip", description="What a row that cannot be used leads to.")

    positive_label: Text | None = Field(None, description="Which of two classes is the positive one.")
    feature_source: Literal["graph", "embedding"] = Field(
        "graph", description="`embedding` takes the vectors of `upstream_model_id` as the node features."
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = [key for key in ("path", "edges", "dataset_id") if getattr(self, key) is not None]
        if len(sources) > 1:
            raise ValueError(f"give one source, not {' and '.join(sources)}.")
        if self.nodes is not None and self.edges is None:
            raise ValueError("a node table needs data.edges beside it.")
        return self


FILE_KEYS = ("path", "edges", "nodes")
TRAINING_DATA_KEYS = ("positive_label", "feature_source")
"""The keys of `data` that act on a data set after it is read."""


class SplitConfig(Schema):
    train: Share | None = Field(None, description="The share to train on. Omitted: what the others leave.")
    val: Share | None = Field(None, description="The share that picks the epoch and threshold.")
    test: Share | None = Field(None, description="The share that is read once, at the end.")
    method: Literal["random", "scaffold"] | None = Field(None, description="Replaces a split stored with the data.")
    seed: Seed = Field(0, description="Seeds a generated split, apart from the training seed.")
    index: NonNegativeInt = Field(0, description="Which of several stored splits to use.")

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if sum(share or 0 for share in (self.train, self.val, self.test)) > 1 + 1e-9:
            raise ValueError("the shares train, val and test add up to more than 1.")
        if self.train == 0 or self.val == 0:
            raise ValueError("train and val must be above 0: the epoch is chosen on validation data.")
        return self


class TrainConfig(Schema):
    epochs: PositiveInt = Field(200, description="The most passes over the training data.")
    lr: PositiveFloat = Field(0.01, description="The learning rate.")
    weight_decay: NonNegativeFloat = Field(0, description="Adam's L2 penalty.")
    seed: Seed = Field(42, description="Seeds weights, batches, sampling and dropout.")
    early_stop_patience: NonNegativeInt = Field(0, description="Epochs without a better one before a stop; 0 is off.")
    early_stop_min_delta: NonNegativeFloat = Field(0, description="By how much an epoch must beat the best.")
    batch_size: PositiveInt | None = Field(
        None, description="Items a step, over all workers. Omitted: the whole graph."
    )
    num_workers: NonNegativeInt = Field(0, description="Threads that prepare batches ahead of the step.")
    fanout: Annotated[tuple[Annotated[int, Field(ge=-1)], ...], BeforeValidator(_as_list)] | None = Field(
        None, description="Neighbours sampled at each hop, nearest first; -1 takes all. The last one repeats."
    )
    split: SplitConfig = SplitConfig()
    metric: str | None = Field(None, description="The validation metric that picks the epoch, such as `auc` or `loss`.")
    scheduler: Literal["constant", "cosine"] = Field("constant", description="How the learning rate moves.")
    grad_clip: PositiveFloat | None = Field(None, description="The largest gradient norm.")
    edge_mask: Rate = Field(
        0, description="Links: the share of training edges hidden and predicted each epoch. 0 shows and predicts all."
    )
    deterministic: bool = Field(False, description="Forgo faster code whose result varies from run to run.")
    holdout_for: Literal["link_prediction"] | None = Field(
        None, description="Pretrain on the training graph of this task, under the same `split`."
    )

    @field_validator("fanout")
    @classmethod
    def _samples_something(cls, fanout: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if fanout is not None and (not fanout or 0 in fanout):
            raise ValueError("give a positive number of neighbours for each hop, or -1 for all.")
        return fanout


class AlgoConfig(Schema):
    hidden_dim: PositiveInt = Field(64, description="The width of hidden layers.")
    embedding_dim: PositiveInt | None = Field(None, description="The width of node vectors. Omitted: `hidden_dim`.")
    node_embedding_dim: NonNegativeInt = Field(0, description="The width of a learned vector for each node.")
    num_layers: PositiveInt = Field(2, description="Rounds of message passing.")
    dropout: Rate = Field(0.5, description="Dropout between layers.")
    input_dropout: Rate = Field(0, description="Dropout on the features.")
    feature_scaling: Literal["none", "row", "standard"] = Field(
        "none", description="Scaling of a supplied matrix: rows that sum to 1, or standardised columns."
    )
    device: Device = Field("auto", description="`auto` takes a GPU if there is one.")
    use_residual_connection: bool = Field(False, description="Add each layer's input to its output.")
    use_normalization: bool = Field(False, description="Normalise in each layer.")
    norm_type: Literal["rms_norm", "layer_norm", "batch_norm"] = Field("layer_norm", description="Which norm.")
    norm_pos: Literal["pre", "post"] = Field("post", description="Before or after message passing.")
    readout: Literal["sum", "mean", "max", "attention"] = Field("mean", description="How nodes pool into a graph.")
    use_edge_features: bool = Field(True, description="Use edge features, where the data and backbone have them.")

    walk_length: Annotated[int, Field(ge=2)] = Field(20, description="Nodes in a walk.")
    context_size: Annotated[int, Field(ge=2)] = Field(10, description="Nodes in a window of a walk.")
    walks_per_node: PositiveInt = Field(10, description="Walks from each node, each epoch.")
    num_negative_samples: PositiveInt = Field(1, description="Negatives for each pair of a walk.")
    p: Annotated[float, Field(ge=0.01, le=100)] = Field(1, description="A low value makes walks turn back.")
    q: Annotated[float, Field(ge=0.01, le=100)] = Field(1, description="A low value makes walks move outward.")
    batch_size: PositiveInt | None = Field(None, description="node2vec: walks between two merges of workers' tables.")

    @property
    def output_dim(self) -> int:
        return self.embedding_dim or self.hidden_dim


class Resources(Schema):
    workers: PositiveInt = Field(1, description="Processes that share each batch.")
    gpus_per_worker: Annotated[int, Field(ge=0, le=1)] | None = Field(None, description="Omitted: 1 if there are GPUs.")
    cpus_per_worker: PositiveFloat | None = Field(None, description="Omitted: an equal share of the machine.")
    runner: Literal["auto", "local", "ray"] = Field("auto", description="`auto`: Ray for several workers or a cluster.")
    address: str | None = Field(None, description="A running Ray cluster. Omitted: `RAY_ADDRESS`, or an embedded one.")
    max_failures: NonNegativeInt = Field(0, description="How often Ray Train restarts from the last checkpoint.")

    @model_validator(mode="after")
    def _local_is_one_process(self) -> Self:
        if self.runner == "local" and (self.workers > 1 or self.address or self.max_failures):
            raise ValueError("runner 'local' is one process: use runner 'auto' with workers, address or max_failures.")
        return self


class Request(Schema):
    task: str = Field(description=f"One of {listing([*TASK_TRAITS, PRETRAIN])}.")
    model: str | None = Field(None, description=f"One of {listing(BACKBONE_NAMES)}. Omitted: the task's default.")
    method: str | None = Field(None, description=f"For `pretrain`: one of {listing(METHOD_TRAITS)}.")
    upstream_model_id: str | None = Field(None, description="The model whose node vectors are the features.")
    graph_version: PositiveInt | None = Field(None, description="Fail unless the data has this version.")
    data: DataConfig = DataConfig()
    train_config: TrainConfig = TrainConfig()
    algo_config: AlgoConfig = AlgoConfig()
    resources: Resources = Resources()

    @field_validator("task")
    @classmethod
    def _known_task(cls, task: str) -> str:
        return _one_of(task, [*TASK_TRAITS, PRETRAIN])

    @field_validator("model")
    @classmethod
    def _known_model(cls, model: str | None) -> str | None:
        return model and _one_of(model, BACKBONE_NAMES)

    @field_validator("method")
    @classmethod
    def _known_method(cls, method: str | None) -> str | None:
        return method and _one_of(method, METHOD_TRAITS)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.task == PRETRAIN and not self.method:
            raise ValueError(f"task 'pretrain' needs a method: one of {listing(METHOD_TRAITS)}.")
        if self.task != PRETRAIN and self.method:
            raise ValueError(f"method is for task 'pretrain'. Choose the network of {self.task} with model.")
        if (self.data.feature_source == "embedding") != bool(self.upstream_model_id):
            raise ValueError("upstream_model_id and data.feature_source=embedding go together: give both or neither.")
        return self

    @property
    def objective(self) -> str:
        """The task, or for pretraining the method."""
        return self.method or self.task

    @property
    def traits(self) -> TaskTraits:
        return METHOD_TRAITS[self.method] if self.method else TASK_TRAITS[self.task]

    @property
    def backbone(self) -> str | None:
        return self.model or self.traits.default_model
