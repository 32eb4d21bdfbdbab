"""Regressors: Lightning networks and scikit-learn pipelines behind one interface."""
