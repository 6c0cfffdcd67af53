import subprocess
import sys


def test_importing_locate_does_not_load_mlflow():
    code = "import sys, boostbench.tracking.locate; sys.exit('mlflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
