_target_: omg.models.selection.ReliefF
neighbors: 10
