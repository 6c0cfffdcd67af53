"""XGBoost's parameters."""

from collections.abc import Iterator

from boostbench.datasets.prepared.schema import Prepared
from boostbench.engines.libraries import param_schema
from boostbench.engines.libraries.param_schema import BY_SUITE, NO_GPU, Objective, Params, is_on
from boostbench.errors import InputError


class Schema(param_schema.ParamSchema):
    renamed = {
        "rounds": "num_boost_round",
        "l1": "reg_alpha",
        "l2": "reg_lambda",
        "tweedie_power": "tweedie_variance_power",
        "quantile": "quantile_alpha",
        "monotone": "monotone_constraints",
        "early_stopping": "early_stopping_rounds",
    }
    objectives = {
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
        "rank:ndcg": Objective("ranking", "identity", "lambdarank"),
        "rank:map": Objective("ranking", "identity"),
        "rank:pairwise": Objective("ranking", "identity"),
    }
    # `multi:softmax` trains the same model, but predicts classes, which cannot be scored.
    objective_aliases = {"reg:linear": "reg:squarederror", "multi:softmax": "multi:softprob"}
    booster = "booster"
    metric = "eval_metric"
    metrics = {
        "auc": "auc",
        "pr_auc": "aucpr",
        "rmse": "rmse",
        "mae": "mae",
        "wape": "mae",
        "pinball": "quantile",
        "poisson_deviance": "poisson-nloglik",
        "gamma_deviance": "gamma-deviance",
        "tweedie_deviance": "tweedie-nloglik",
        "ndcg": "ndcg",
        "map": "map",
    }
    normalises_query_weights = True
    unlimited_depth = 0
    least_gain = 1e-6
    fixed = {"tree_method": "hist"}
    ignored = {"enable_categorical", "importance_type", "nthread", "predictor", "silent"}
    ignored |= {"use_label_encoder", "validate_parameters", "verbosity"}
    managed = {"nthread": param_schema.THREADS, "enable_categorical": ((True,), BY_SUITE)}
    weighted = {"min_child_weight": 1, "reg_lambda": 1}
    refused = {
        "device": (("cpu",), NO_GPU),
        "gpu_id": ((-1,), NO_GPU),
        "predictor": (("auto", "cpu_predictor"), NO_GPU),
        "tree_method": (("hist", "auto"), f"only `hist` can share its bins, and {NO_GPU}"),
        "booster": (("gbtree", "dart"), "a linear booster differs with every worker count"),
        "multi_strategy": (("one_output_per_tree",), "XGBoost calls vector leaves experimental"),
        "missing": ((), "missing values are empty cells or NaN; mark them so in the data"),
        "callbacks": ((), "code cannot be given in a suite"),
        "feature_types": ((), BY_SUITE),
        "feature_weights": ((), "they belong to a DMatrix, which not every engine exposes"),
    }
    serial = {
        "lambdarank_unbiased": ((False,), "each worker would estimate a position bias of its own")
    }
    small_weight_limit = "makes no split that gains less than 1e-6"

    def aliases(self) -> dict[str, str]:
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
            lambdarank_bias_norm lambdarank_normalization lambdarank_num_pair_per_sample
            lambdarank_pair_method lambdarank_score_normalization lambdarank_unbiased ndcg_exp_gain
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

    def follow(self, metric: str, params: Params) -> Params:
        name, at, depth = metric.partition("@")
        if name == "tweedie_deviance":
            at, depth = "@", params.get("tweedie_variance_power", 1.5)
        return {self.metric: f"{self.metrics[name]}{at}{depth}"}

    def weight_limits(self, typical: float, total: float, variance: float) -> tuple[bool, bool]:
        # Either a row's gain or the whole table's has to be well above the least gain.
        small = typical * variance < 4e-7 and total * variance < 0.01
        # It squares sums of gradients in single precision.
        return small, total * variance**0.5 > 1e18 and typical > 1

    def stopping_metrics(self, params: Params, names: list[str], from_file: bool) -> list[str]:
        # Its estimator follows the last one.
        return names[-1:] if from_file else names

    def finish(self, params: Params, common: Params, data: Prepared, from_file: bool) -> Params:
        if signs := params.get("monotone_constraints"):
            params["monotone_constraints"] = f"({','.join(map(str, signs))})"
        implied: Params = {}
        if "max_leaves" in common:
            # Under a limit on leaves, LightGBM spends them on the best splits first.
            implied["grow_policy"] = "lossguide"
        if params["objective"] == "reg:quantileerror":
            implied["quantile_alpha"] = 0.5
        if isinstance(params.get("quantile_alpha"), list):
            raise InputError("quantile_alpha must be one number. Put several in a `quantile` grid.")
        return implied

    def unused(self, params: Params, data: Prepared) -> Iterator[tuple[str, Params]]:
        objective = params["objective"]
        # In a regression, XGBoost would apply it to the labels that happen to equal 1.
        if objective != "binary:logistic":
            yield "a binary task", {"scale_pos_weight": 1}
        if objective != "reg:quantileerror":
            yield "the quantile objective", {"quantile_alpha": None}
        if objective != "reg:pseudohubererror" and params.get("eval_metric") != "mphe":
            yield 'objective = "reg:pseudohubererror"', {"huber_slope": 1}
        if not data.kind.by_query:
            pairs = {"lambdarank_pair_method": "topk", "lambdarank_num_pair_per_sample": None}
            scales = ["lambdarank_normalization", "lambdarank_score_normalization", "ndcg_exp_gain"]
            yield "a ranking task", pairs | dict.fromkeys(scales, True)
            yield "a ranking task", {"lambdarank_unbiased": False}
        if not is_on(params.get("lambdarank_unbiased")):
            yield "lambdarank_unbiased", {"lambdarank_bias_norm": 1}
        if data.has_offset:
            yield "removing `offset`, which replaces it", {"base_score": None}
        dropout = {"skip_drop": 0, "sample_type": "uniform", "normalize_type": "tree"}
        if params.get("booster") != "dart":
            yield 'booster = "dart"', {"rate_drop": 0, "one_drop": 0} | dropout
        if not is_on(params.get("rate_drop")) and not is_on(params.get("one_drop")):
            yield "rate_drop or one_drop", dropout
        if "subsample" not in params:
            yield "subsample", {"sampling_method": "uniform"}
        if not data.categorical:
            yield "a categorical column", {"max_cat_to_onehot": 4, "max_cat_threshold": 64}
