"""Splits that keep groups whole."""

import hashlib
from collections.abc import Iterator, Mapping

import pandas as pd

from omg.errors import OmgError


def split_groups(
    group: "pd.Series[str]", shares: Mapping[str, float], seed: int
) -> "pd.Series[str]":
    """Deal whole groups into the held-out splits, up to their `shares` of rows; the rest trains.

    The draw depends on the groups' names and sizes alone, not on row order or labels. With too
    few groups for every split, the later splits stay empty.
    """
    sizes = group.value_counts().to_dict()
    if len(sizes) < 2:
        raise OmgError(
            "the labelled clips are all one group or file, so none can be held out; "
            "add clips, or a 'split' column with train and validation rows"
        )
    deck = sorted(sizes, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())
    chosen = dict.fromkeys(deck, "train")
    for split, share in shares.items():
        held = 0
        # Stop at whichever side of the share is nearer.
        while len(deck) > 1 and (not held or held + sizes[deck[-1]] / 2 <= share * len(group)):
            held += sizes[deck[-1]]
            chosen[deck.pop()] = split
    return group.map(chosen)


def shared_groups(split: "pd.Series[str]", group: "pd.Series[str]") -> Iterator[str]:
    """A sentence for each held-out split that has groups in common with training."""
    seen = set(group[split == "train"])
    for name in ("validation", "test"):
        groups = set(group[split == name])
        if shared := groups & seen:
            yield (
                f"{len(shared)} of the {len(groups)} {name} groups also occur in training, "
                f"so {name} scores may overstate accuracy on new speakers"
            )
