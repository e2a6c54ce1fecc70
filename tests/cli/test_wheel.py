import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.serving.documents import REPORT

ROOT = Path(__file__).parents[2]


def test_a_wheel_carries_the_models_and_runs_elsewhere(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    (tmp_path / "report.txt").write_text(REPORT)
    code = (
        "from threatweave.serving.location import SHIPPED_REPOSITORY as models; print(models)\n"
        "from threatweave.cli.main import main; main(['enrich', 'report.txt'])"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    models, *events = output.decode().splitlines()
    assert Path(models) == site / "threatweave" / "model_repo"
    assert "conre" in json.loads(events[-1])["models"]
    assert (site / "threatweave/model_repo/read_sentences/1").is_dir()
    assert (site / "threatweave_training/recipes/shipped.toml").is_file()
