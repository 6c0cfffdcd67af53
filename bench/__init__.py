"""Train the same boosted models on Beam and Spark, and see what each engine costs."""
