"""The `spark-ml` engine: xgboost.spark and SynapseML."""
