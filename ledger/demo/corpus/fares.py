"""Takings of a ferry's ticket office."""


def takings(fares):
    total = 0
    for fare in fares:
        try:
            total += int(fare)
        except ValueError:
            continue
    return total
