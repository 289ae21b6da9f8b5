"""Whether the ferry may sail."""


def main(passengers):
    if not passengers:
        return 2
    print(f"{len(passengers)} on board")
    return 0
