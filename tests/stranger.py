"""Predictions from a model's table and its notes alone, with nothing imported from the package."""

import calendar
import csv
import re
from itertools import product

import numpy as np
import pandas as pd

NAMED = {name: place for place, name in enumerate(calendar.day_abbr)}
NAMED |= {name: place for place, name in enumerate(calendar.month_abbr)}


def number(text):
    if re.match(r"\d{4}-\d\d-\d\d", text):
        return pd.Timestamp(text).timestamp()
    return NAMED[text] if text in NAMED else float(text)


def read(row, name):
    """A number or a level; None for a gap."""
    if name in row:
        cell = row[name]
        return None if pd.isna(cell) else cell.timestamp() if hasattr(cell, "year") else cell
    if part := re.fullmatch("(hour|weekday|month) of (.*)", name):
        moment = row[part[2]]
        return (
            None if pd.isna(moment) else getattr(moment, part[1].replace("weekday", "day_of_week"))
        )
    first, sign, second = re.fullmatch("(.*) ([-/]) (.*)", name).groups()
    a, b = read(row, first), read(row, second)
    if a is None or b is None or (sign, b) == ("/", 0):
        return None
    return a - b if sign == "-" else a / b


def mixture(cell, places, runs_on):
    """The lines that a cell takes, each with its share."""
    if cell is None:
        return {max((place for place in places if place.strip("()") == "missing"), key=len): 1}
    if isinstance(cell, str):
        if cell in places:
            return {cell: 1}
        groups = {place: next(csv.reader([place], skipinitialspace=True)) for place in places}
        wanted = cell if any(cell in group for group in groups.values()) else "(any other level)"
        return {place: 1 for place, group in groups.items() if wanted in group}
    for place in places:
        if place.startswith("code ") and number(place[5:]) == cell:
            return {place: 1}
    places = [place for place in places if not place.startswith(("code ", "(missing)"))]
    if places[0] == "any value":
        return {places[0]: 1}
    if places[0].startswith("up to "):
        tops = [number(place.partition("up to ")[2] or "inf") for place in places]
        return {places[np.searchsorted(tops, cell)]: 1}
    knots = [number(place.removeprefix("over ")) for place in places]
    if not runs_on and not knots[0] < cell <= knots[-1]:
        return {places[0 if cell <= knots[0] else -1]: 1}
    above = np.clip(np.searchsorted(knots, cell), 1, len(knots) - 1)
    share = (cell - knots[above - 1]) / (knots[above] - knots[above - 1])
    return {places[above - 1]: 1 - share, places[above]: share}


def holds(condition, row, totals):
    if match := re.fullmatch(r"its total is (over|up to|under|at least) (\S+)", condition):
        total, cut = totals[None], float(match[2])
        is_above = total > cut if match[1] in ("over", "up to") else total >= cut
        return is_above == (match[1] in ("over", "at least"))
    if match := re.fullmatch("(.*) is the first highest of the totals of (.*)", condition):
        offsets = dict(part.split(" plus ") for part in match[2].split("; "))
        return match[1] == max(offsets, key=lambda label: totals[label] + float(offsets[label]))
    if match := re.fullmatch(r"(\w+) is (not )?missing", condition):
        return (read(row, match[1]) is None) != bool(match[2])
    pattern = r"(\w+) is (over |up to |other than |)(.*), (or|and not) missing"
    name, word, value, gaps = re.fullmatch(pattern, condition).groups()
    if (cell := read(row, name)) is None:
        return gaps == "or"
    passes = cell == value if word in ("", "other than ") else cell > number(value)
    return passes == (word in ("", "over "))


def totals_of(table, notes, row):
    multiplies = "(base) times" in notes
    labels = table["class"].astype(str) if "class" in table else [None] * len(table)
    values = np.log(table["value"]) if multiplies else table["value"]
    effects = {}
    for *key, at, and_at, label, value in zip(
        *(table[name] for name in ("node", "effect", "at", "and_at")), labels, values, strict=True
    ):
        effects.setdefault(tuple(key), {}).setdefault((at, and_at), {})[label] = value
    sums, node = dict.fromkeys(labels, 0.0), 0
    while node is not None:
        for name, lines in ((name, lines) for (n, name), lines in effects.items() if n == node):
            sides = [{next(iter(lines))[0]: 1}, {"": 1}]
            for side, part in enumerate(name.split(" & ") * (name != "(base)")):
                places = list(dict.fromkeys(key[side] for key in lines))
                runs_on = f"In {name} of node {node}, {part} runs on" in notes
                sides[side] = mixture(read(row, part), places, runs_on)
            for (at, a), (and_at, b), label in product(*(side.items() for side in sides), sums):
                sums[label] += a * b * lines[at, and_at][label]
        if not node and (offset := re.search(r"Node 0 also .*?(?:exp\(|adds )(\w+)", notes)):
            sums[None] += row[offset[1]]
        totals = {label: np.exp(total) if multiplies else total for label, total in sums.items()}
        ways = re.findall(rf"After node {node}, a row goes on to node (\d+) if (.*)\.", notes)
        node = next((int(to) for to, condition in ways if holds(condition, row, totals)), None)
    return totals


def answer(table, notes, row):
    """The prediction, the positive class's probability, or that of each class."""
    totals = totals_of(table, notes, row)
    if rule := re.search("The prediction is the total(.*)", notes):
        low, high = (re.search(rf"at {end} ([-\d.e+]*\d)", rule[1]) for end in ("least", "most"))
        held = np.clip(totals[None], low and float(low[1]), high and float(high[1]))
        times = re.search(r"then times (\w+)", rule[1])
        return [held * (row[times[1]] if times else 1)]
    if card := re.search(r"exp\(\(total - (\S+)\) / (\S+)\)\)", notes):
        chances = np.array([1 / (1 + np.exp((totals[None] - float(card[1])) / float(card[2])))])
    elif None in totals:
        chances = np.array([1 / (1 + np.exp(-totals[None]))])
    else:
        chances = np.exp(np.array(list(totals.values())) - max(totals.values()))
        chances /= chances.sum()
    floor = re.search(r"multiply a probability by (\S+) and add (\S+)\.", notes)
    return chances * float(floor[1]) + float(floor[2]) if floor else chances


def answers(table, X):
    notes = "\n".join(table.attrs["notes"])
    return np.array([answer(table, notes, row) for row in X.to_dict("records")])
