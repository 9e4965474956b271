"""MLflow: runs, logged models, the registry and the UI."""

import re
from pathlib import Path

MODEL_ID = re.compile(r"m-[0-9a-f]{32}")
MODEL_DATA = Path("data/model")
"""Where the model folder lies inside MLflow's packaging."""
