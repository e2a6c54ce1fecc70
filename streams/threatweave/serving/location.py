"""Where the shipped models lie: inside an installed package, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_PACKED = _PACKAGE / "model_repo"
SHIPPED_REPOSITORY = _PACKED if _PACKED.is_dir() else _PACKAGE.parent.parent / "model_repo"
