"""Cases: findings followed across runs and versions of the code, and the decisions on them."""
