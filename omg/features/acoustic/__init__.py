"""The 76 audio features of Cui et al. 2018, Table I. Every step is batched over frames."""
