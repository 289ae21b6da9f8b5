"""Version 2 of the rules and of the prompt builder, as `docs/answers.md` specifies them.

It builds on version 1, which never changes, and holds only what differs. Once released, only its messages may change.
"""
