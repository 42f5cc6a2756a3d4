"""scikit-learn estimators for text classification over thousands of rare classes."""
