"""Turns a workload's parameters into each library's, so that both grow comparable trees."""

import json
import math
from collections.abc import Mapping
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from boostbench.datasets.prepared.reader import PartReader
from boostbench.datasets.prepared.schema import Prepared
from boostbench.engines.job import TrainParams
from boostbench.engines.libraries.common_params import COMMON
from boostbench.engines.libraries.effects import effective
from boostbench.engines.libraries.native import SCHEMAS, XGBOOST, ParamSchema, Rules
from boostbench.engines.libraries.weights import SMALL, weights_of
from boostbench.errors import InputError, suggest

Params = dict[str, Any]
_KINDS = {int: "a whole number", float: "a number", str: "a name", dict: "a table"}
_COMMON_NAMES = {name: name for name in COMMON} | {
    native: name for name, row in COMMON.items() for native in (row.xgboost, row.lightgbm)
}
_BOOSTING_ALIASES = {"gbrt": "gbdt", "random_forest": "rf"}
# With more, each split costs a pass over every feature's bins on every row.
_ROW_WISE_COLUMNS = 256


def check_common(params: Mapping[str, Any]) -> None:
    for name, value in params.items():
        if name not in COMMON:
            # A library's name for a common parameter is the likeliest mistake.
            meant = _COMMON_NAMES.get(XGBOOST.aliases().get(name, name), name)
            raise InputError(f'no parameter "{name}". {suggest(meant, COMMON)}')
        row = COMMON[name]
        if type(value) not in ((int, float) if row.kind is float else (row.kind,)):
            raise InputError(f'"{name}" must be {_KINDS[row.kind]}, not {value!r}.')
        if row.kind in (int, float) and not row.least <= value <= row.most:
            most = "" if math.isinf(row.most) else f" and at most {row.most:g}"
            raise InputError(f'"{name}" must be at least {row.least:g}{most}, not {value}.')


def main_names(library: str, native: Mapping[str, Any]) -> Params:
    """Spell a library's own parameters one way, and refuse what no engine can be given."""
    dialect = SCHEMAS[library]
    params = _renamed(dialect, native)
    if reason := _objection(dialect.refused, params):
        raise InputError(f"{dialect.title}: {reason}")
    return {name: value for name, value in params.items() if name not in dialect.ignored}


def _renamed(dialect: ParamSchema, native: Mapping[str, Any]) -> Params:
    aliases = dialect.aliases() if native else {}
    params: Params = {}
    for name, value in native.items():
        if name not in aliases:
            raise InputError(f'{dialect.title} has no parameter "{name}". {suggest(name, aliases)}')
        main = aliases[name]
        # `get_params()` writes these for "as the library has it".
        if value in (None, "", []) or (isinstance(value, float) and math.isnan(value)):
            continue
        if main in ("boosting", "data_sample_strategy"):
            # LightGBM takes these in any case.
            value = _BOOSTING_ALIASES.get(str(value).lower(), str(value).lower())
        if params.setdefault(main, value) != value and main not in dialect.ignored:
            raise InputError(f'{dialect.title} is given "{main}" twice, once as "{name}".')
    return params


def recipe(
    library: str,
    data: Prepared,
    common: Mapping[str, Any],
    native: Mapping[str, Any],
    *,
    point: Mapping[str, Any] = {},
    name: str | None = None,
    as_it_is: bool = False,
    metric: str = "",
) -> TrainParams:
    """Translate. The library's own names win over the common ones, and a grid's point over both.

    With `as_it_is`, what is not given keeps the library's default and not ours.
    """
    dialect = SCHEMAS[library]
    if not as_it_is and (reason := _objection(dialect.managed, _renamed(dialect, native))):
        raise InputError(f"{dialect.title}: {reason}")
    own = main_names(library, native)
    given = _spelled(library, common, data) | own | _spelled(library, point, data)
    common = {**common, **point}
    together = not data.groups and name is None
    params = _defaults(library, data, given, common, together, as_it_is) | given
    params["objective"] = _objective(dialect, data, params.get("objective"))
    _count_classes(params, data)
    if data.weighted:
        objective = dialect.objectives[params["objective"]]
        weights_of(data).check(library, objective.link == "identity" and objective.by_sums)
    rounds = params.pop(dialect.rounds)
    sample = params.pop(getattr(COMMON["bin_sample"], library))
    for what, count in (("rounds", rounds), ("rows to make bins from", sample)):
        if type(count) is not int or count < 1:
            raise InputError(f"the number of {what} must be a whole number above 0, not {count!r}.")
    patience = _early_stopping(dialect, params, data, metric, as_it_is)
    _by_position(params, data)
    if library == "xgboost":
        implied = _xgboost_implied(params, common)
    else:
        implied = _lightgbm_implied(params, common, data, as_it_is)
    return TrainParams(
        name=name,
        params=effective(library, dialect.fixed | implied | params, given, common, data, metric),
        rounds=rounds,
        early_stopping=patience,
        bin_sample=sample,
    )


def is_regression(objective: object) -> bool:
    return any(
        objective in (name, known.common) or dialect.objective_aliases.get(str(objective)) == name
        for dialect in SCHEMAS.values()
        for name, known in dialect.objectives.items()
        if known.task == "regression" and objective is not None
    )


def why_serial(library: str, params: Params) -> str | None:
    """The reason why ranks cannot train this model together and get the same one."""
    dialect = SCHEMAS[library]
    if not dialect.objectives[params["objective"]].by_sums:
        return (
            f'With "{params["objective"]}", {dialect.title} averages each worker\'s own quantiles '
            "in a leaf, so every worker count gives another model. It runs on 1 worker."
        )
    return _objection(dialect.serial, params)


def why_no_curves(params: Params) -> str | None:
    kinds = {params.get("booster"), params.get("boosting")}
    if kinds & {"dart", "rf"} or params.get("linear_tree"):
        return "learning curves need trees that later rounds leave as they are, with plain leaves."
    return None


def _spelled(library: str, common: Mapping[str, Any], data: Prepared) -> Params:
    """Common parameters, in the library's names and units."""
    values = dict(common)
    if library == "lightgbm" and data.task == "multiclass":
        # XGBoost's hessian is 2 p(1-p), and LightGBM's K/(K-1) p(1-p). A leaf's value and a
        # split's gain are both divided by it.
        ratio = len(data.classes) / (2 * (len(data.classes) - 1))
        factors = dict.fromkeys(["learning_rate", "min_child_weight", "l2"], ratio)
        for name, factor in (factors | {"gamma": 1 / ratio}).items():
            if name in values:
                values[name] = _times(values[name], factor)
    return {getattr(COMMON[name], library): value for name, value in values.items()}


def _times(value: float, factor: float) -> float:
    """Without the last digits of the product, since reports show it."""
    return float(f"{value * factor:.9g}")


def _defaults(
    library: str,
    data: Prepared,
    given: Params,
    common: Mapping[str, Any],
    together: bool,
    as_it_is: bool,
) -> Params:
    ours = {name: row.default for name, row in COMMON.items() if row.default is not None}
    if as_it_is:
        ours = {name: ours[name] for name in ("rounds", "bin_sample")}
    defaults = _spelled(library, ours, data)
    leaves = given.get(getattr(COMMON["max_leaves"], library))
    if leaves and (not as_it_is or "max_leaves" in common):
        # No limit. A default depth of 6 would cap the leaves at 64.
        defaults["max_depth"] = 0 if library == "xgboost" else -1
    weight = weights_of(data).typical if data.weighted else 1
    if library == "lightgbm" and together and not as_it_is and "min_data_in_leaf" not in given:
        defaults["min_sum_hessian_in_leaf"] = _steady_leaf(data, weight)
    # A file stands for a model that the user has, so it keeps its defaults unless they ruin it.
    if weight != 1 and (not as_it_is or weight < SMALL):
        for name, default in SCHEMAS[library].weighted.items():
            defaults[name] = _times(defaults.get(name, default), weight)
    return defaults


def _count_classes(params: Params, data: Prepared) -> None:
    classes = len(data.classes)
    accepted = [classes] if data.task == "multiclass" else [0, 1, classes]
    if (given := params.pop("num_class", classes)) not in accepted:
        raise InputError(
            f"num_class = {given!r} is refused: this is a {data.task} task with {classes} classes."
        )
    if data.task == "multiclass":
        params["num_class"] = classes


def _early_stopping(
    dialect: ParamSchema, params: Params, data: Prepared, metric: str, as_it_is: bool
) -> int | None:
    """Take the patience out of `params`, and leave there the one metric that it follows."""
    patience = params.pop(dialect.early_stopping, 0)
    if type(patience) is not int:
        raise InputError(f"{dialect.early_stopping} must be a whole number, not {patience!r}.")
    own = params.pop(dialect.metric, [])
    names = own if isinstance(own, list) else str(own).split(",")
    first_only = params.pop("first_metric_only", False)
    if patience <= 0:
        if names and not as_it_is:
            raise InputError(
                f"{dialect.title}: {dialect.metric} has no effect without early stopping. "
                "To choose the score that is reported, set the workload's `metric`."
            )
        return None
    if "dart" in (params.get("booster"), params.get("boosting")):
        raise InputError(
            f"{dialect.title}: dart cannot stop early. Each round rescales earlier trees, so the "
            "best round's model is gone when training ends. Remove early stopping and set `rounds`."
        )
    if "valid" not in data.parts:
        raise InputError("early stopping needs validation rows: add `valid = 0.1` to `split`.")
    if first_only:
        names = names[:1]
    elif as_it_is and dialect is XGBOOST:
        # The one that its estimator follows.
        names = names[-1:]
    if len(names) > 1:
        raise InputError(
            f"{dialect.title}: early stopping follows one metric, and {dialect.metric} names "
            f"{len(names)}. Keep one."
        )
    if names:
        params[dialect.metric] = names[0]
    elif metric in dialect.metrics and data.task != "multiclass":
        params[dialect.metric] = dialect.metrics[metric]
    return patience


def _objection(rules: Rules, params: Params) -> str | None:
    for name, (accepted, reason) in rules.items():
        if name in params and params[name] not in accepted:
            return f"{name} = {json.dumps(params[name])} is refused: {reason}."
    return None


def _steady_leaf(data: Prepared, typical_weight: float) -> int:
    """The least hessian of a LightGBM leaf at which its ranks choose the splits that one would.

    Ranks estimate a node's rows from its hessians, and in a small node the error rules splits out.
    A floor of 25 keeps clear of that. A table too small for it gets less, down to XGBoost's 1.
    It is in units of the typical weight.
    """
    if data.task == "regression":
        return 1
    hessians, floors = [40, 400, 2_500], [1, 10, 25]
    counts, hessian = np.zeros(len(data.classes)), 0.0
    reader = PartReader(data, "train")
    weights = reader.pieces("weight") if data.weighted else repeat(None)
    for label, weight in zip(reader.pieces("label"), weights, strict=False):
        counts += np.bincount(label.astype(np.intp), weight, len(counts)) / typical_weight
        each = counts * (1 - counts / max(counts.sum(), 1))
        hessian = min(each[counts > 0], default=0)
        # More rows only add to it.
        if each.min() >= hessians[-1]:
            break
    return round(float(np.interp(hessian, hessians, floors)))


def _objective(dialect: ParamSchema, data: Prepared, given: str | None) -> str:
    fitting = {name: o for name, o in dialect.objectives.items() if o.task == data.task}
    if given is None:
        return next(iter(fitting))
    by_common = {o.common: name for name, o in fitting.items() if o.common}
    name = dialect.objective_aliases.get(given, given)
    # XGBoost's names are understood for both, as people carry them over.
    theirs = XGBOOST.objectives.get(XGBOOST.objective_aliases.get(given, given))
    if name not in fitting and theirs and theirs.task == data.task:
        name = theirs.common or (name if data.task == "regression" else next(iter(fitting)))
    name = by_common.get(name, name)
    if name not in fitting:
        raise InputError(
            f'{dialect.title} has no objective "{given}" for a {data.task} task here. '
            + suggest(given, [*by_common, *fitting])
        )
    return name


def _by_position(params: Params, data: Prepared) -> None:
    """Constraints may name columns, and the libraries see only positions."""
    names = [feature.name for feature in data.features]

    def position(column: str | int) -> int:
        if isinstance(column, str) and column not in names:
            raise InputError(f'a constraint names "{column}", no feature. {suggest(column, names)}')
        return names.index(column) if isinstance(column, str) else column

    if isinstance(sets := params.get("interaction_constraints"), list):
        params["interaction_constraints"] = json.dumps(
            [[position(column) for column in columns] for columns in sets], separators=(",", ":")
        )
    if not (monotone := params.pop("monotone_constraints", None)):
        return
    if isinstance(monotone, str):
        monotone = [word.strip() for word in monotone.strip("()[], ").split(",") if word]
    if isinstance(monotone, dict):
        by_index = {position(column): sign for column, sign in monotone.items()}
        monotone = [by_index.get(index, 0) for index in range(len(names))]
    if len(monotone) != len(names) or not {str(sign) for sign in monotone} <= {"-1", "0", "1"}:
        raise InputError("give monotone constraints by column name, each as 1, -1 or 0.")
    if bound := [names[index] for index in data.categorical if int(monotone[index])]:
        raise InputError(f'"{bound[0]}" is categorical, so it has no order to be monotone in.')
    params["monotone_constraints"] = [int(sign) for sign in monotone]


def _xgboost_implied(params: Params, common: Mapping[str, Any]) -> Params:
    if signs := params.get("monotone_constraints"):
        params["monotone_constraints"] = f"({','.join(map(str, signs))})"
    implied: Params = {}
    if "max_leaves" in common:
        # Under a limit on leaves, LightGBM spends them on the best splits first.
        implied["grow_policy"] = "lossguide"
    if params["objective"] == "reg:quantileerror":
        implied["quantile_alpha"] = 0.5
    if isinstance(params.get("quantile_alpha"), list):
        raise InputError(
            "quantile_alpha must be one number. For several, put `quantile` in a grid."
        )
    return implied


def _lightgbm_implied(
    params: Params, common: Mapping[str, Any], data: Prepared, as_it_is: bool
) -> Params:
    implied: Params = {}
    if isinstance(sets := params.get("interaction_constraints"), str):
        params["interaction_constraints"] = sets.removeprefix("[[").removesuffix("]]").join("[]")
    for name in {"forcedsplits_filename", "forcedbins_filename"} & params.keys():
        # LightGBM would train on without the file.
        if not (file := Path(str(params[name])).absolute()).is_file():
            raise InputError(f"{name}: there is no file {file}.")
        params[name] = str(file)
    if not {"force_row_wise", "force_col_wise"} & params.keys():
        # Left alone, LightGBM times both ways and picks one, so that runs differ.
        way = "row" if len(data.features) <= _ROW_WISE_COLUMNS else "col"
        implied[f"force_{way}_wise"] = True
    if "subsample" in common:
        implied["bagging_freq"] = 1
    if not as_it_is:
        # XGBoost fills every level, and limits a leaf by its hessians alone.
        if type(params["max_depth"]) is int and params["max_depth"] > 0:
            implied["num_leaves"] = 2 ** min(params["max_depth"], 17)
        # Ranks only estimate a leaf's rows: more would set them apart, and 0 crashes them.
        implied["min_data_in_leaf"] = 1
        if params["objective"] == "quantile":
            implied["alpha"] = 0.5
    return implied
