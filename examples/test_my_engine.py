from boostbench.conformance import Conformance


class TestMyEngine(Conformance):
    engine = {"class": "my_engine:MyEngine"}
    libraries = ["xgboost"]
