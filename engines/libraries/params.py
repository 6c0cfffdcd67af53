"""Turns a workload's parameters into each library's, so that both grow comparable trees."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from boostbench.datasets.prepared import Prepared
from boostbench.engines.common_params import COMMON
from boostbench.engines.job import Recipe
from boostbench.engines.libraries.native import DIALECTS, XGBOOST, Dialect
from boostbench.engines.rows import Reader
from boostbench.errors import InputError, suggest

Params = dict[str, Any]
_KINDS = {int: "a whole number", float: "a number", str: "a name", dict: "a table"}
_COMMON_NAMES = {name: name for name in COMMON} | {
    native: name for name, row in COMMON.items() for native in (row.xgboost, row.lightgbm)
}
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
    dialect = DIALECTS[library]
    aliases = dialect.aliases() if native else {}
    params: Params = {}
    for name, value in native.items():
        if name not in aliases:
            raise InputError(f'{dialect.title} has no parameter "{name}". {suggest(name, aliases)}')
        main = aliases[name]
        # `get_params()` writes these for "as the library has it".
        unset = value is None or (isinstance(value, float) and math.isnan(value))
        if unset or main in dialect.ignored:
            continue
        if params.setdefault(main, value) != value:
            raise InputError(f'{dialect.title} is given "{main}" twice, once as "{name}".')
    if reason := _objection(dialect.refused, params):
        raise InputError(f"{dialect.title}: {reason}")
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
) -> Recipe:
    """Translate. The library's own names win over the common ones, and a grid's point over both.

    With `as_it_is`, what is not given keeps the library's default and not ours.
    """
    dialect = DIALECTS[library]
    defaults = {key: row.default for key, row in COMMON.items() if row.default is not None}
    if as_it_is:
        defaults = {key: defaults[key] for key in ("rounds", "bin_sample")}
    own = main_names(library, native)
    together = not data.groups and name is None
    if library == "lightgbm" and together and not as_it_is and "min_data_in_leaf" not in own:
        defaults["min_child_weight"] = _steady_leaf(data)
    params = _spelled(library, {**defaults, **common}) | own | _spelled(library, point)
    common = {**common, **point}
    params["objective"] = _objective(dialect, data, params.get("objective"))
    if data.task == "multiclass":
        params["num_class"] = len(data.classes)
    rounds = params.pop(dialect.rounds)
    patience = params.pop(dialect.early_stopping, None) or None
    sample = params.pop(getattr(COMMON["bin_sample"], library))
    if type(rounds) is not int or rounds < 1:
        raise InputError(f"the number of rounds must be a whole number above 0, not {rounds!r}.")
    if patience and "valid" not in data.parts:
        raise InputError("early stopping needs validation rows: add `valid = 0.1` to `split`.")
    if patience and metric in dialect.metrics and data.task != "multiclass":
        params.setdefault(dialect.metric, dialect.metrics[metric])
    _by_position(params, data)
    if library == "xgboost":
        implied = _xgboost_implied(params, common)
    else:
        implied = _lightgbm_implied(params, common, data, as_it_is)
    return Recipe(
        name=name,
        params=dialect.fixed | implied | params,
        rounds=rounds,
        early_stopping=patience,
        bin_sample=sample,
    )


def is_regression(objective: object) -> bool:
    return any(
        objective in (name, known.common) or dialect.objective_aliases.get(str(objective)) == name
        for dialect in DIALECTS.values()
        for name, known in dialect.objectives.items()
        if known.task == "regression" and objective is not None
    )


def why_serial(library: str, params: Params) -> str | None:
    """The reason why ranks cannot train this model together and get the same one."""
    dialect = DIALECTS[library]
    if not dialect.objectives[params["objective"]].by_sums:
        return (
            f'With "{params["objective"]}", {dialect.title} averages each worker\'s own quantiles '
            "in a leaf, so every worker count gives another model. It runs on 1 worker."
        )
    return _objection(dialect.serial, params)


def why_no_curves(params: Params) -> str | None:
    kinds = {params.get("booster"), params.get("boosting")}
    if kinds & {"dart", "rf"} or params.get("linear_tree") or params.get("rate_drop"):
        return "learning curves need trees that later rounds leave as they are, with plain leaves."
    return None


def _spelled(library: str, common: Mapping[str, Any]) -> Params:
    return {getattr(COMMON[name], library): value for name, value in common.items()}


def _objection(rules: Mapping[str, tuple[tuple[Any, ...], str]], params: Params) -> str | None:
    for name, (accepted, reason) in rules.items():
        if name in params and params[name] not in accepted:
            return f"{name} = {json.dumps(params[name])} is refused: {reason}."
    return None


def _steady_leaf(data: Prepared) -> int:
    """The least hessian of a LightGBM leaf at which its ranks choose the splits that one would.

    Ranks estimate a node's rows from its hessians, and in a small node the error rules splits out.
    A floor of 25 keeps clear of that. A table too small for it gets less, down to XGBoost's 1.
    """
    if data.task == "regression":
        return 1
    hessians, floors = [40, 400, 2_500], [1, 10, 25]
    counts, hessian = np.zeros(len(data.classes)), 0.0
    for label in Reader(data, "train").pieces("label"):
        counts += np.bincount(label.astype(np.intp), minlength=len(counts))
        each = counts * (1 - counts / max(counts.sum(), 1))
        hessian = min(each[counts > 0], default=0)
        # More rows only add to it.
        if each.min() >= hessians[-1]:
            break
    return round(float(np.interp(hessian, hessians, floors)))


def _objective(dialect: Dialect, data: Prepared, given: str | None) -> str:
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
    return implied


def _lightgbm_implied(
    params: Params, common: Mapping[str, Any], data: Prepared, as_it_is: bool
) -> Params:
    implied: Params = {}
    if isinstance(sets := params.get("interaction_constraints"), str):
        params["interaction_constraints"] = sets.removeprefix("[[").removesuffix("]]").join("[]")
    if not {"force_row_wise", "force_col_wise"} & params.keys():
        # Left alone, LightGBM times both ways and picks one, so that runs differ.
        way = "row" if len(data.features) <= _ROW_WISE_COLUMNS else "col"
        implied[f"force_{way}_wise"] = True
    if "subsample" in common:
        implied["bagging_freq"] = 1
    if not as_it_is:
        # XGBoost fills every level, and limits a leaf by its hessians alone.
        if params["max_depth"] > 0:
            implied["num_leaves"] = 2 ** min(params["max_depth"], 17)
        # Ranks only estimate a leaf's rows: more would set them apart, and 0 crashes them.
        implied["min_data_in_leaf"] = 1
        if params["objective"] == "quantile":
            implied["alpha"] = 0.5
    return implied
