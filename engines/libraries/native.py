"""What each library calls things, and what it cannot do. Importing this imports neither library."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from boostbench.datasets.tasks import TaskName

# For each parameter, the values that are accepted and the reason against the others.
Rules = dict[str, tuple[tuple[Any, ...], str]]


class Objective(NamedTuple):
    task: TaskName
    link: str
    common: str | None = None
    """Its name in `params`."""
    by_sums: bool = True
    """Whether sums over rows decide the model. Quantiles cannot be pooled from the ranks' own."""


@dataclass(frozen=True)
class ParamSchema:
    title: str
    objectives: dict[str, Objective]
    """The first of each task is its default."""
    objective_aliases: dict[str, str]
    aliases: Callable[[], dict[str, str]]
    """Every name that the library or its scikit-learn wrapper accepts, and its main name."""
    rounds: str
    early_stopping: str
    metric: str
    metrics: dict[str, str]
    """The library's counterparts to our metrics, for early stopping."""
    fixed: dict[str, Any]
    """Given in every fit, unless the user says otherwise."""
    ignored: frozenset[str]
    """Not passed on: at the values that are accepted, these change no model."""
    managed: Rules
    """The harness sets these. A suite's table may not, but an estimator's dump may."""
    weighted: dict[str, float]
    """The library's defaults that are in units of the rows' weights."""
    refused: Rules
    serial: Rules
    """Refused for one model on several workers."""


def _xgboost_aliases() -> dict[str, str]:
    names = """
        base_score booster callbacks colsample_bylevel colsample_bynode colsample_bytree device
        disable_default_eval_metric early_stopping_rounds enable_categorical eval_metric
        feature_types feature_weights gamma gpu_id grow_policy huber_slope importance_type
        interaction_constraints learning_rate max_bin max_cached_hist_node max_cat_threshold
        max_cat_to_onehot max_delta_step max_depth max_leaves min_child_weight missing
        monotone_constraints multi_strategy normalize_type nthread num_boost_round num_class
        num_parallel_tree objective one_drop predictor quantile_alpha rate_drop reg_alpha
        reg_lambda sample_type sampling_method scale_pos_weight seed seed_per_iteration silent
        skip_drop subsample tree_method tweedie_variance_power use_label_encoder
        validate_parameters verbosity
    """
    return {name: name for name in names.split()} | {
        "alpha": "reg_alpha",
        "eta": "learning_rate",
        "lambda": "reg_lambda",
        "min_split_loss": "gamma",
        "n_estimators": "num_boost_round",
        "n_jobs": "nthread",
        "num_round": "num_boost_round",
        "random_state": "seed",
    }


def _lightgbm_aliases() -> dict[str, str]:
    from lightgbm.basic import _ConfigAliases

    known = _ConfigAliases._get_all_param_aliases()
    wrapper = {name: name for name in ("class_weight", "importance_type", "silent")}
    return wrapper | {alias: main for main, aliases in known.items() for alias in aliases}


_NO_GPU = "GPUs are not supported yet"
_BY_SUITE = "the workload's own keys say what each column is"
_THREADS = ((-1, 0), "the suite's `workers` and `threads` set the cores")


def _only_at(reason: str, **defaults: Any) -> Rules:
    return {name: ((default,), reason) for name, default in defaults.items()}


_LIGHTGBM_NETWORK = _only_at(
    "the engine connects the workers; see the suite's `workers` and the engine's `deadline`",
    local_listen_port=12400,
    machine_list_filename="",
    machines="",
    num_machines=1,
    pre_partition=False,
    time_out=120,
)
_LIGHTGBM_UNUSED = {
    **_only_at(
        "it is for LightGBM's command line, and here the workload says what is read and written",
        config="",
        convert_model="gbdt_prediction.cpp",
        convert_model_language="",
        data="",
        header=False,
        input_model="",
        output_model="LightGBM_model.txt",
        output_result="LightGBM_predict_result.txt",
        parser_config_file="",
        precise_float_parser=False,
        refit_decay_rate=0.9,
        save_binary=False,
        snapshot_freq=-1,
        task="train",
        two_round=False,
        valid="",
    ),
    **_only_at(
        "every engine predicts plain values or probabilities, with the whole model",
        num_iteration_predict=-1,
        pred_early_stop=False,
        pred_early_stop_freq=10,
        pred_early_stop_margin=10,
        predict_contrib=False,
        predict_disable_shape_check=False,
        predict_leaf_index=False,
        predict_raw_score=False,
        start_iteration_predict=0,
    ),
    **_only_at(
        _NO_GPU,
        gpu_device_id=-1,
        gpu_device_id_list="",
        gpu_platform_id=-1,
        gpu_use_dp=False,
        num_gpu=1,
    ),
    **_only_at(
        "ranking is not supported yet",
        bagging_by_query=False,
        eval_at=[1, 2, 3, 4, 5],
        group_column="",
        label_gain="",
        lambdarank_norm=True,
        lambdarank_position_bias_regularization=0,
        lambdarank_truncation_level=30,
        objective_seed=5,
    ),
    **_only_at("it is for the voting learner, which no engine runs", top_k=20),
    **_only_at("early stopping counts any gain, in both libraries", early_stopping_min_delta=0),
}

XGBOOST = ParamSchema(
    title="XGBoost",
    objectives={
        "binary:logistic": Objective("binary", "logistic"),
        "multi:softprob": Objective("multiclass", "softmax"),
        "reg:squarederror": Objective("regression", "identity", "squared_error"),
        "reg:tweedie": Objective("regression", "exp", "tweedie"),
        "count:poisson": Objective("regression", "exp", "poisson"),
        "reg:gamma": Objective("regression", "exp", "gamma"),
        "reg:pseudohubererror": Objective("regression", "identity"),
        "reg:squaredlogerror": Objective("regression", "identity"),
        "reg:logistic": Objective("regression", "logistic"),
        "reg:quantileerror": Objective("regression", "identity", "quantile", by_sums=False),
        "reg:absoluteerror": Objective("regression", "identity", "absolute_error", by_sums=False),
    },
    # `multi:softmax` trains the same model, but predicts classes, which cannot be scored.
    objective_aliases={"reg:linear": "reg:squarederror", "multi:softmax": "multi:softprob"},
    aliases=_xgboost_aliases,
    rounds="num_boost_round",
    early_stopping="early_stopping_rounds",
    metric="eval_metric",
    metrics={"auc": "auc", "pr_auc": "aucpr", "rmse": "rmse", "mae": "mae", "wape": "mae"},
    fixed={"tree_method": "hist"},
    ignored=frozenset(
        [
            "enable_categorical",
            "importance_type",
            "nthread",
            "predictor",
            "silent",
            "use_label_encoder",
            "validate_parameters",
            "verbosity",
        ]
    ),
    managed={"nthread": _THREADS, "enable_categorical": ((True,), _BY_SUITE)},
    weighted={"min_child_weight": 1, "reg_lambda": 1},
    refused={
        "device": (("cpu",), _NO_GPU),
        "gpu_id": ((-1,), _NO_GPU),
        "predictor": (("auto", "cpu_predictor"), _NO_GPU),
        "tree_method": (("hist", "auto"), f"only `hist` can share its bins, and {_NO_GPU}"),
        "booster": (("gbtree", "dart"), "a linear booster differs with every worker count"),
        "multi_strategy": (("one_output_per_tree",), "XGBoost calls vector leaves experimental"),
        "missing": ((), "missing values are empty cells or NaN; mark them so in the data"),
        "callbacks": ((), "code cannot be given in a suite"),
        "feature_types": ((), _BY_SUITE),
        "feature_weights": ((), "they belong to a DMatrix, which not every engine exposes"),
    },
    serial={},
)

LIGHTGBM = ParamSchema(
    title="LightGBM",
    objectives={
        "binary": Objective("binary", "logistic"),
        "cross_entropy": Objective("binary", "logistic"),
        "multiclass": Objective("multiclass", "softmax"),
        "regression": Objective("regression", "identity", "squared_error"),
        "tweedie": Objective("regression", "exp", "tweedie"),
        "poisson": Objective("regression", "exp", "poisson"),
        "gamma": Objective("regression", "exp", "gamma"),
        "huber": Objective("regression", "identity"),
        "fair": Objective("regression", "identity"),
        "quantile": Objective("regression", "identity", "quantile", by_sums=False),
        "regression_l1": Objective("regression", "identity", "absolute_error", by_sums=False),
        "mape": Objective("regression", "identity", by_sums=False),
    },
    objective_aliases={
        **dict.fromkeys(["regression_l2", "l2", "mean_squared_error", "mse"], "regression"),
        **dict.fromkeys(["l2_root", "root_mean_squared_error", "rmse"], "regression"),
        **dict.fromkeys(["l1", "mean_absolute_error", "mae"], "regression_l1"),
        "mean_absolute_percentage_error": "mape",
        "softmax": "multiclass",
        "xentropy": "cross_entropy",
    },
    aliases=_lightgbm_aliases,
    rounds="num_iterations",
    early_stopping="early_stopping_round",
    metric="metric",
    metrics={
        "auc": "auc",
        "pr_auc": "average_precision",
        "rmse": "rmse",
        "mae": "l1",
        "wape": "l1",
    },
    # The filter would drop features by the rows of the sample, not by all rows.
    fixed={"deterministic": True, "feature_pre_filter": False, "verbosity": -1},
    ignored=frozenset(
        [
            "importance_type",
            "is_provide_training_metric",
            "metric_freq",
            "num_threads",
            "saved_feature_importance_type",
            "silent",
            "tree_learner",
            "verbosity",
            *_LIGHTGBM_NETWORK,
            *_LIGHTGBM_UNUSED,
        ]
    ),
    managed={"num_threads": _THREADS, **_LIGHTGBM_NETWORK},
    # Not `cat_smooth`: it is also a least number of rows, so scaling it would drop categories.
    weighted={"min_sum_hessian_in_leaf": 1e-3, "cat_l2": 10},
    refused={
        **_LIGHTGBM_UNUSED,
        "tree_learner": (
            ("serial", "data", "data_parallel"),
            "one worker trains with `serial` and several with `data`, which give the same model",
        ),
        "device_type": (("cpu",), _NO_GPU),
        "class_weight": ((), "use `scale_pos_weight`, or a `weight` column"),
        "reg_sqrt": ((False,), "it changes the labels; do that in the data"),
        "sigmoid": ((1,), "predictions are scored as plain logistic probabilities"),
        **dict.fromkeys(
            ["categorical_feature", "label_column", "weight_column", "ignore_column"],
            ((), _BY_SUITE),
        ),
    },
    serial={
        "linear_tree": ((False,), "LightGBM fits linear trees on one machine only"),
        "forcedsplits_filename": (("",), "LightGBM forces splits on one machine only"),
        "monotone_constraints_method": (("basic",), "LightGBM would silently use `basic`"),
    },
)

SCHEMAS = {"xgboost": XGBOOST, "lightgbm": LIGHTGBM}
