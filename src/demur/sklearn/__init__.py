"""demur as a scikit-learn classifier, and its risk as a scorer."""

from demur.common.errors import needs_extra

with needs_extra("sklearn"):
    from demur.sklearn._classifier import RejectingClassifier, risk_scorer

__all__ = ["RejectingClassifier", "risk_scorer"]
