"""The searches of `tune.space`: all of a grid, or what Optuna proposes."""

import itertools
import math
from typing import Any

from edgewise.request.parsing import Settings
from edgewise.request.schema import Range, Request
from edgewise.request.search_space import tuning
from edgewise.workflows.sweep.journal import Journal
from edgewise.workflows.sweep.search import Search
from edgewise.workflows.sweep.trials import key_of

USUAL_TRIALS = 20
_MOST_REPEATED_PROPOSALS = 200


class GridSearch(Search):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._points = itertools.product(*self.config.space.values())

    def propose(self) -> Settings | None:
        point = next(self._points, None)
        return None if point is None else self.as_acting(dict(zip(self.config.space, point, strict=True)))

    @property
    def planned(self) -> int | None:
        return int(grid_size(self.config.space)) * len(self.seeds)


class OptunaSearch(Search):
    """Optuna's TPE, which learns from each configuration's mean over the seeds."""

    def __init__(self, *arguments: Any) -> None:
        import optuna
        from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

        super().__init__(*arguments)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=self.seeds[0]), direction="maximize")
        self._distributions: dict[str, Any] = {
            key: CategoricalDistribution(range(len(own)))
            if isinstance(own, list)
            else IntDistribution(own.randint[0], own.randint[1] - 1)
            if own.randint
            else FloatDistribution(*own.ends, log=own.loguniform is not None)
            for key, own in self.config.space.items()
        }
        self._most = self.config.trials or (math.inf if self.config.time_budget_s else USUAL_TRIALS)
        self._asked: list[tuple[Any, str]] = []
        for candidate in self.candidates.values():
            self._study.enqueue_trial(self._parameters(candidate.config))
            self._asked.append((self._study.ask(self._distributions), key_of(candidate.config)))

    def propose(self) -> Settings | None:
        for _ in range(_MOST_REPEATED_PROPOSALS if len(self.candidates) < self._most else 0):
            self._tell()
            asked = self._study.ask(self._distributions)
            space = self.config.space
            config = self.as_acting(
                {
                    key: own[asked.params[key]] if isinstance(own, list) else asked.params[key]
                    for key, own in space.items()
                }
            )
            self._asked.append((asked, key_of(config)))
            if key_of(config) not in self.candidates:
                return config
        # The space holds nothing new.
        self._most = len(self.candidates)
        return None

    @property
    def planned(self) -> int | None:
        return None if math.isinf(self._most) else int(self._most) * len(self.seeds)

    def _tell(self) -> None:
        for asked, key in list(self._asked):
            candidate = self.candidates[key]
            if candidate.is_out or len(candidate.ended) == len(self.seeds):
                has_failed = any(record.status == "failed" for record in candidate.ended)
                self._study.tell(asked, -math.inf if has_failed else self.score(candidate))
                self._asked.remove((asked, key))

    def _parameters(self, config: Settings) -> dict[str, Any]:
        """Of a configuration from before a resume. A list's value is known to Optuna by its place."""
        parameters = {}
        for key, own in self.config.space.items():
            places = (
                [place for place, value in enumerate(own) if self.as_acting(config | {key: value}) == config]
                if isinstance(own, list)
                else []
            )
            if places or (isinstance(own, Range) and key in config):
                parameters[key] = places[0] if places else config[key]
        return parameters


def grid_size(space: dict[str, list[Any] | Range]) -> float:
    return math.prod(len(own) if isinstance(own, list) else math.inf for own in space.values())


def search_for(request: Request, metric: str, journal: Journal) -> Search:
    config = tuning(request)
    is_grid = math.isfinite(size := grid_size(config.space)) and size <= (config.trials or size)
    return (GridSearch if is_grid else OptunaSearch)(request, metric, journal, config.time_budget_s)
