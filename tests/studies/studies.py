"""What the tests of `ledger study` share."""

from tests.project import GOOD

SITE = 'site = { path = "till.py", exact_bytes = "except ValueError" }'


def plan(project, name="s", attempts=2, arms=("a",), success=SITE):
    """Write a plan outside the repository. An arm is its name, perhaps followed by more lines."""
    tables = "".join('[[arms]]\nname = "{}"\n{}\n'.format(*f"{arm}\n".split("\n", 1)) for arm in arms)
    return project.write(f"../{name}.toml", f'prior = "review"\nattempts = {attempts}\n{tables}[success]\n{success}\n')


def register(project, *flags, **options):
    return project.ok("study", "register", plan(project, **options), *flags)


def fill(project, text=GOOD, *flags, name="s", **options):
    return project.json("study", "run", name, *flags, "--", *project.says(text), **options)


def finish(project, *flags, name="s"):
    project.ok("study", "close", name)
    return project.ok("study", "show", name, *flags)


def scores(shown):
    return [(arm["successes"], arm["planned"], arm["missing"]) for arm in shown["arms"]]
