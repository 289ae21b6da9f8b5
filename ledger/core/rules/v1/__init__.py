"""Version 1 of the rules and of the prompt builder, as `docs/answers.md` specifies them.

`verify` recomputes old receipts with this code, so only its messages may ever change. No decision here uses Python's
current Unicode tables, which differ from one interpreter to the next.
"""
