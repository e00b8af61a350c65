"""Frean's original Upstart (1990), for study and teaching."""

from upstartnet.frean.classifier import FreanUpstartClassifier

__all__ = ["FreanUpstartClassifier"]
