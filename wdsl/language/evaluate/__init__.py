"""Trees to cases, and cases to plans. Runs nothing and imports no backend."""
