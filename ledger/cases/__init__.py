"""Cases: findings followed across runs and versions of the code. Nothing here does I/O, or reads a finding's wording.

diff        which lines, or tokens, two texts have in common
quotes      where a quote lies after its file has changed
versions    where every quote lies in each version of the code
matching    which findings are one case
status      what the decisions on a case come to
"""
